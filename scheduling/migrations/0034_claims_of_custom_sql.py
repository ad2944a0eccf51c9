"""A release whose custom SQL changes another's table today keeps the right to."""

import json
import zlib
from typing import Any

from django.db import migrations

from scheduling.core.graph import Graph
from scheduling.core.side_effects import changed_by_custom_sql


def share_tables(apps: Any, schema_editor: Any) -> None:
    claims = apps.get_model("scheduling", "TableClaim").objects
    releases = apps.get_model("scheduling", "ReleaseConfig").objects
    for release in releases.exclude(live_result=None).order_by("pk"):
        graph = Graph(json.loads(zlib.decompress(release.live_result.stored_graph.data)))
        if release.repository.warehouse == "bigquery":
            beside = claims.filter(repository__warehouse="bigquery")
        else:
            beside = claims.filter(repository=release.repository)
        for table in sorted(changed_by_custom_sql(graph.runnable, graph)):
            owner = beside.filter(table=table).order_by("pk").first()
            if owner and owner.release_id:
                claims.get_or_create(repository=release.repository, release=release, table=table)


class Migration(migrations.Migration):
    dependencies = [("scheduling", "0033_edits_of_watched_tables")]

    operations = [migrations.RunPython(share_tables)]
