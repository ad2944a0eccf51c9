from celery import shared_task
from django.utils import timezone

from scheduling.services import alerts, sweeps, ticks, workers


@shared_task
def tick() -> None:
    ticks.tick(timezone.now())


@shared_task
def work(kind: str, queue: str) -> None:
    workers.LANES[kind].drain(queue)


@shared_task
def watch() -> None:
    alerts.watch(timezone.now())


@shared_task
def sweep() -> None:
    sweeps.sweep(timezone.now())


@shared_task
def tidy_disk() -> None:
    sweeps.tidy_disk()
