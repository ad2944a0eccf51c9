"""Set-up that needs Django. `Server.inside` calls it in a process of its own."""
