"""Who is asking, and through which door."""

from dataclasses import dataclass

from scheduling.models import Channel, Trigger, User

TRIGGERS = {Channel.API: Trigger.API, Channel.SCHEDULE: Trigger.SCHEDULE, Channel.WEBHOOK: Trigger.WEBHOOK}


@dataclass(frozen=True)
class Actor:
    user: User | None  # none for Formbeat itself, which needs no role
    channel: Channel

    @property
    def trigger(self) -> Trigger:
        return TRIGGERS.get(self.channel, Trigger.MANUAL)


SCHEDULER = Actor(None, Channel.SCHEDULE)
COMMAND_LINE = Actor(None, Channel.COMMAND)
