"""Forms, a module per screen. They parse what people type; the rules live in the services."""
