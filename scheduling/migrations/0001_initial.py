import uuid

import django.contrib.auth.models
import django.contrib.auth.validators
import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import scheduling.models.alerts
import scheduling.models.fields
import scheduling.models.options
import scheduling.models.repositories


class Migration(migrations.Migration):
    initial = True

    dependencies = [("auth", "0012_alter_user_first_name_max_length")]

    operations = [
        migrations.CreateModel(
            name="AlertDestination",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("url", scheduling.models.fields.SealedField(verbose_name="address")),
                ("service", models.CharField(editable=False, max_length=100)),
                ("events", models.JSONField(default=scheduling.models.alerts.all_events)),
                ("version", models.PositiveIntegerField(default=0, editable=False)),
            ],
            options={"ordering": ["name"]},
        ),
        migrations.CreateModel(
            name="Configuration",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.PositiveSmallIntegerField(
                        choices=[(1, "Release"), (2, "Workflow")], editable=False
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=100,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9_-]+\\Z", "Use only letters, digits, hyphens and underscores."
                            )
                        ],
                        verbose_name="ID",
                    ),
                ),
                (
                    "cron",
                    scheduling.models.fields.CronField(
                        blank=True, max_length=400, verbose_name="cron schedule"
                    ),
                ),
                ("time_zone", scheduling.models.fields.ZoneField(default="UTC", max_length=64)),
                (
                    "queue_overlap",
                    models.BooleanField(
                        default=False,
                        help_text="If the previous one is unfinished, start straight after it instead of skipping.",
                        verbose_name="queue when overlapping",
                    ),
                ),
                ("paused", models.BooleanField(default=False, editable=False)),
                ("next_due_at", models.DateTimeField(db_index=True, editable=False, null=True)),
                ("version", models.PositiveIntegerField(default=0, editable=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("updated_at", models.DateTimeField(auto_now=True)),
            ],
            options={"ordering": ["name"]},
        ),
        migrations.CreateModel(
            name="Installation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "run_days",
                    models.PositiveIntegerField(
                        default=90,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                        verbose_name="days to keep runs",
                    ),
                ),
                (
                    "result_hours",
                    models.PositiveIntegerField(
                        default=24,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(876000),
                        ],
                        verbose_name="hours to keep unused compilation results",
                    ),
                ),
                (
                    "catch_up_hours",
                    models.PositiveIntegerField(
                        default=12,
                        help_text="After downtime, the latest missed due time still runs if it is no older than this.",
                        validators=[django.core.validators.MaxValueValidator(8760)],
                        verbose_name="catch-up window in hours",
                    ),
                ),
                ("last_tick_at", models.DateTimeField(editable=False, null=True)),
            ],
            options={
                "verbose_name": "retention and catch-up",
                "verbose_name_plural": "retention and catch-up",
            },
        ),
        migrations.CreateModel(
            name="Quota",
            fields=[
                ("name", models.CharField(max_length=300, primary_key=True, serialize=False)),
                ("spent", models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="StoredGraph",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("data", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="User",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                ("last_login", models.DateTimeField(blank=True, null=True, verbose_name="last login")),
                (
                    "is_superuser",
                    models.BooleanField(
                        default=False,
                        help_text="Designates that this user has all permissions without explicitly assigning them.",
                        verbose_name="superuser status",
                    ),
                ),
                (
                    "username",
                    models.CharField(
                        error_messages={"unique": "A user with that username already exists."},
                        help_text="Required. 150 characters or fewer. Letters, digits and @/./+/-/_ only.",
                        max_length=150,
                        unique=True,
                        validators=[django.contrib.auth.validators.UnicodeUsernameValidator()],
                        verbose_name="username",
                    ),
                ),
                ("first_name", models.CharField(blank=True, max_length=150, verbose_name="first name")),
                ("last_name", models.CharField(blank=True, max_length=150, verbose_name="last name")),
                ("email", models.EmailField(blank=True, max_length=254, verbose_name="email address")),
                (
                    "is_staff",
                    models.BooleanField(
                        default=False,
                        help_text="Designates whether the user can log into this admin site.",
                        verbose_name="staff status",
                    ),
                ),
                (
                    "is_active",
                    models.BooleanField(
                        default=True,
                        help_text="Designates whether this user should be treated as active. Unselect this instead of deleting accounts.",
                        verbose_name="active",
                    ),
                ),
                (
                    "date_joined",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="date joined"),
                ),
                (
                    "time_zone",
                    scheduling.models.fields.ZoneField(
                        default="UTC", help_text="Pages show times in this zone.", max_length=64
                    ),
                ),
                (
                    "groups",
                    models.ManyToManyField(
                        blank=True,
                        help_text="The groups this user belongs to. A user will get all permissions granted to each of their groups.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.group",
                        verbose_name="groups",
                    ),
                ),
                (
                    "user_permissions",
                    models.ManyToManyField(
                        blank=True,
                        help_text="Specific permissions for this user.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.permission",
                        verbose_name="user permissions",
                    ),
                ),
            ],
            options={"verbose_name": "user", "verbose_name_plural": "users", "abstract": False},
            managers=[("objects", django.contrib.auth.models.UserManager())],
        ),
        migrations.CreateModel(
            name="ApiToken",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("expires_at", models.DateTimeField(blank=True, null=True)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tokens",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={"verbose_name": "API token"},
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="time")),
                ("username", models.CharField(blank=True, max_length=150)),
                (
                    "channel",
                    models.CharField(
                        choices=[
                            ("page", "Page"),
                            ("api", "API"),
                            ("admin", "Admin"),
                            ("schedule", "Schedule"),
                            ("webhook", "Webhook"),
                            ("command", "Command line"),
                        ],
                        max_length=16,
                    ),
                ),
                ("verb", models.CharField(max_length=32)),
                ("repository_name", models.CharField(blank=True, max_length=100, verbose_name="repository")),
                ("subject_type", models.CharField(max_length=64)),
                ("subject_id", models.BigIntegerField()),
                ("subject_name", models.TextField()),
                ("changes", models.JSONField(default=dict)),
            ],
            options={
                "verbose_name_plural": "audit log entries",
                "ordering": ["-id"],
                "indexes": [
                    models.Index(
                        fields=["subject_type", "subject_id", "verb"], name="scheduling__subject_bc3185_idx"
                    ),
                    models.Index(fields=["channel", "at"], name="scheduling__channel_22d093_idx"),
                ],
            },
        ),
        migrations.CreateModel(
            name="CompilationResult",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "queue",
                    models.CharField(
                        choices=[("default", "Default"), ("duckdb", "Duckdb")],
                        default="default",
                        editable=False,
                        max_length=16,
                    ),
                ),
                (
                    "wake_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False, null=True),
                ),
                ("lease", models.UUIDField(editable=False, null=True)),
                ("takeovers", models.PositiveSmallIntegerField(default=0, editable=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("finished_at", models.DateTimeField(editable=False, null=True)),
                ("key", models.UUIDField(default=uuid.uuid4, editable=False, unique=True)),
                ("commitish", models.CharField(blank=True, max_length=255)),
                ("overrides", models.JSONField(default=dict)),
                ("goes_live", models.BooleanField(default=False)),
                (
                    "trigger",
                    models.CharField(
                        choices=[
                            ("schedule", "Schedule"),
                            ("manual", "Manual"),
                            ("api", "API"),
                            ("webhook", "Push"),
                            ("upstream", "Another workflow"),
                            ("external", "Outside Formbeat"),
                        ],
                        max_length=16,
                    ),
                ),
                ("due_at", models.DateTimeField(null=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("compiling", "Compiling"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                        ],
                        default="compiling",
                        max_length=16,
                    ),
                ),
                ("errors", models.JSONField(default=list)),
                ("commit", models.CharField(blank=True, max_length=64)),
                ("commits", models.JSONField(default=list)),
                ("core_version", models.CharField(blank=True, max_length=64)),
                ("action_count", models.PositiveIntegerField(default=0)),
                ("remote_name", models.CharField(blank=True, max_length=500)),
                ("retired_at", models.DateTimeField(db_index=True, null=True)),
                (
                    "started_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={"ordering": ["-id"], "abstract": False},
        ),
        migrations.CreateModel(
            name="ReleaseConfig",
            fields=[
                (
                    "configuration_ptr",
                    models.OneToOneField(
                        auto_created=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        parent_link=True,
                        primary_key=True,
                        serialize=False,
                        to="scheduling.configuration",
                    ),
                ),
                (
                    "commitish",
                    scheduling.models.fields.CommitishField(
                        max_length=255, verbose_name="branch, tag or commit"
                    ),
                ),
                ("overrides", models.JSONField(blank=True, default=dict)),
                ("pin_reason", models.TextField(blank=True, editable=False)),
                ("pinned_at", models.DateTimeField(editable=False, null=True)),
            ],
            options={"verbose_name": "release configuration"},
            bases=("scheduling.configuration",),
        ),
        migrations.CreateModel(
            name="Alert",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "event",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("failed", "A run failed"),
                            ("compile_failed", "A compile failed"),
                            ("recovered", "It recovered"),
                            ("slow", "A run is taking far longer than usual"),
                            ("not_started", "A run did not start"),
                        ],
                        max_length=16,
                    ),
                ),
                ("title", models.TextField()),
                ("body", models.TextField()),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("delivered_at", models.DateTimeField(null=True)),
                ("error", models.TextField(blank=True)),
                (
                    "destination",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="alerts",
                        to="scheduling.alertdestination",
                    ),
                ),
                (
                    "configuration",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="scheduling.configuration",
                    ),
                ),
            ],
            options={"ordering": ["-id"]},
        ),
        migrations.CreateModel(
            name="DataPreparation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=100,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9_-]+\\Z", "Use only letters, digits, hyphens and underscores."
                            )
                        ],
                        verbose_name="ID",
                    ),
                ),
                ("draft", models.JSONField(blank=True, default=dict)),
                ("version", models.PositiveIntegerField(default=0, editable=False)),
                ("updated_at", models.DateTimeField(auto_now=True)),
                (
                    "live_result",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="scheduling.compilationresult",
                    ),
                ),
            ],
            options={"ordering": ["name"]},
        ),
        migrations.AddField(
            model_name="compilationresult",
            name="preparation",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="results",
                to="scheduling.datapreparation",
            ),
        ),
        migrations.CreateModel(
            name="Errand",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "queue",
                    models.CharField(
                        choices=[("default", "Default"), ("duckdb", "Duckdb")],
                        default="default",
                        editable=False,
                        max_length=16,
                    ),
                ),
                (
                    "wake_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False, null=True),
                ),
                ("lease", models.UUIDField(editable=False, null=True)),
                ("takeovers", models.PositiveSmallIntegerField(default=0, editable=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("finished_at", models.DateTimeField(editable=False, null=True)),
                ("function", models.CharField(max_length=200)),
                ("arguments", models.JSONField(default=dict)),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("answer", models.JSONField(null=True)),
                ("error", models.TextField(blank=True)),
                (
                    "user",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={"abstract": False},
        ),
        migrations.CreateModel(
            name="GoogleConnection",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "project",
                    models.CharField(
                        max_length=100,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9][A-Za-z0-9_.:-]*\\Z", "This is not a project ID."
                            )
                        ],
                        verbose_name="project ID",
                    ),
                ),
                (
                    "location",
                    models.CharField(
                        max_length=64,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9_-]+\\Z", "Use only letters, digits, hyphens and underscores."
                            )
                        ],
                    ),
                ),
                (
                    "credentials",
                    models.CharField(
                        choices=[
                            ("key", "A service account's key"),
                            ("default", "This server's Application Default Credentials"),
                        ],
                        default="key",
                        max_length=16,
                    ),
                ),
                ("key_account", models.CharField(blank=True, max_length=254, verbose_name="key's account")),
                ("key_id", models.TextField(blank=True, verbose_name="key's ID")),
                ("private_key", scheduling.models.fields.SealedField(blank=True)),
                ("impersonate", models.EmailField(blank=True, max_length=254)),
            ],
            options={
                "verbose_name": "Google Cloud connection",
                "ordering": ["project", "location"],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("project", "location"),
                        name="one_connection_per_place",
                        violation_error_message="This project and location are connected already.",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="GoogleGrant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("refresh_token", scheduling.models.fields.SealedField()),
                ("granted_at", models.DateTimeField(auto_now=True)),
                ("revoked", models.BooleanField(default=False)),
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="google_grant",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={"verbose_name": "BigQuery authorisation"},
        ),
        migrations.CreateModel(
            name="Handover",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("google", "Scheduled by Google"),
                            ("taking_over", "Taking over"),
                            ("formbeat", "Scheduled by Formbeat"),
                            ("handing_back", "Handing back"),
                        ],
                        default="google",
                        max_length=16,
                    ),
                ),
                ("was_on", models.BooleanField(null=True)),
                ("fingerprint", models.CharField(max_length=64)),
                ("google_live", models.CharField(blank=True, max_length=100)),
                ("note", models.TextField(blank=True)),
                (
                    "configuration",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="handover",
                        to="scheduling.configuration",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Repository",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.UUIDField(default=uuid.uuid4, editable=False, unique=True)),
                (
                    "project",
                    models.CharField(
                        default="local",
                        max_length=100,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9][A-Za-z0-9_.:-]*\\Z", "This is not a project ID."
                            )
                        ],
                    ),
                ),
                (
                    "location",
                    models.CharField(
                        default="local",
                        max_length=64,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9_-]+\\Z", "Use only letters, digits, hyphens and underscores."
                            )
                        ],
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=100,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9_-]+\\Z", "Use only letters, digits, hyphens and underscores."
                            )
                        ],
                        verbose_name="ID",
                    ),
                ),
                ("display_name", models.CharField(blank=True, max_length=200)),
                (
                    "labels",
                    models.JSONField(
                        blank=True, default=dict, validators=[scheduling.models.repositories.validate_labels]
                    ),
                ),
                (
                    "engine",
                    models.CharField(
                        choices=[("builtin", "Built-in"), ("google", "Google Dataform")],
                        default="builtin",
                        max_length=16,
                    ),
                ),
                (
                    "warehouse",
                    models.CharField(
                        choices=[("duckdb", "DuckDB"), ("bigquery", "BigQuery")],
                        default="duckdb",
                        max_length=16,
                    ),
                ),
                (
                    "bigquery_location",
                    models.CharField(
                        blank=True,
                        max_length=64,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9_-]+\\Z", "Use only letters, digits, hyphens and underscores."
                            )
                        ],
                        verbose_name="BigQuery location",
                    ),
                ),
                (
                    "max_bytes_billed",
                    models.BigIntegerField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="maximum bytes billed",
                    ),
                ),
                (
                    "git_url",
                    scheduling.models.fields.GitUrlField(blank=True, max_length=1000, verbose_name="git URL"),
                ),
                ("default_branch", scheduling.models.fields.CommitishField(default="main", max_length=255)),
                ("subfolder", scheduling.models.fields.SubfolderField(blank=True, max_length=255)),
                ("git_token", scheduling.models.fields.SealedField(blank=True, verbose_name="access token")),
                ("ssh_key", scheduling.models.fields.SealedField(blank=True, verbose_name="SSH private key")),
                (
                    "known_host",
                    models.TextField(blank=True, max_length=4000, verbose_name="host's public key"),
                ),
                ("webhook_secret", scheduling.models.fields.SealedField(blank=True)),
                ("secret_references", models.JSONField(blank=True, default=dict)),
                (
                    "workspace_overrides",
                    models.JSONField(
                        blank=True, default=scheduling.models.repositories.default_workspace_overrides
                    ),
                ),
                ("version", models.PositiveIntegerField(default=0, editable=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "connection",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="repositories",
                        to="scheduling.googleconnection",
                    ),
                ),
                (
                    "trial",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="scheduling.compilationresult",
                    ),
                ),
            ],
            options={"verbose_name_plural": "repositories", "ordering": ["name", "pk"]},
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.PositiveSmallIntegerField(
                        choices=[(1, "Viewer"), (2, "Editor"), (3, "Admin")], default=1
                    ),
                ),
                (
                    "group",
                    models.ForeignKey(
                        blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, to="auth.group"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "repository",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memberships",
                        to="scheduling.repository",
                    ),
                ),
            ],
            options={"verbose_name": "member"},
        ),
        migrations.CreateModel(
            name="GoogleSync",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "queue",
                    models.CharField(
                        choices=[("default", "Default"), ("duckdb", "Duckdb")],
                        default="default",
                        editable=False,
                        max_length=16,
                    ),
                ),
                (
                    "wake_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False, null=True),
                ),
                ("lease", models.UUIDField(editable=False, null=True)),
                ("takeovers", models.PositiveSmallIntegerField(default=0, editable=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("finished_at", models.DateTimeField(editable=False, null=True)),
                ("read_until", models.DateTimeField()),
                ("seen", models.JSONField(default=list)),
                ("synced_at", models.DateTimeField(null=True)),
                ("error", models.TextField(blank=True)),
                (
                    "repository",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="sync",
                        to="scheduling.repository",
                    ),
                ),
            ],
            options={"abstract": False},
        ),
        migrations.CreateModel(
            name="Freeze",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("reason", models.CharField(max_length=500)),
                ("starts_at", models.DateTimeField(editable=False)),
                ("ends_at", models.DateTimeField()),
                (
                    "created_by",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "repository",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="freezes",
                        to="scheduling.repository",
                    ),
                ),
            ],
            options={"ordering": ["-id"]},
        ),
        migrations.AddField(
            model_name="datapreparation",
            name="repository",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="preparations",
                to="scheduling.repository",
            ),
        ),
        migrations.AddField(
            model_name="configuration",
            name="repository",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="configurations",
                to="scheduling.repository",
            ),
        ),
        migrations.AddField(
            model_name="compilationresult",
            name="repository",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="results",
                to="scheduling.repository",
            ),
        ),
        migrations.AddField(
            model_name="alertdestination",
            name="repository",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="alert_destinations",
                to="scheduling.repository",
            ),
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "included_actions",
                    models.JSONField(
                        blank=True,
                        default=list,
                        validators=[scheduling.models.options.validate_names],
                        verbose_name="actions",
                    ),
                ),
                (
                    "included_tags",
                    models.JSONField(
                        blank=True,
                        default=list,
                        validators=[scheduling.models.options.validate_names],
                        verbose_name="tags",
                    ),
                ),
                (
                    "include_dependencies",
                    models.BooleanField(
                        default=False, help_text="Also run everything that the selection reads from."
                    ),
                ),
                (
                    "include_dependents",
                    models.BooleanField(
                        default=False, help_text="Also run everything that reads from the selection."
                    ),
                ),
                (
                    "full_refresh",
                    models.BooleanField(
                        default=False,
                        help_text="Rebuild incremental tables from scratch, except protected ones.",
                    ),
                ),
                ("batch_priority", models.BooleanField(default=False)),
                (
                    "max_parallel",
                    models.PositiveSmallIntegerField(
                        default=8,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(250),
                        ],
                        verbose_name="actions at once",
                    ),
                ),
                (
                    "time_limit",
                    models.PositiveIntegerField(
                        default=1440,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10080),
                        ],
                        verbose_name="time limit in minutes",
                    ),
                ),
                (
                    "retries",
                    models.PositiveSmallIntegerField(
                        default=0,
                        help_text="Failed actions run again after 30 seconds, then 60, and so on, where that is safe.",
                        validators=[django.core.validators.MaxValueValidator(5)],
                        verbose_name="automatic retries",
                    ),
                ),
                (
                    "queue",
                    models.CharField(
                        choices=[("default", "Default"), ("duckdb", "Duckdb")],
                        default="default",
                        editable=False,
                        max_length=16,
                    ),
                ),
                (
                    "wake_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False, null=True),
                ),
                ("lease", models.UUIDField(editable=False, null=True)),
                ("takeovers", models.PositiveSmallIntegerField(default=0, editable=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("finished_at", models.DateTimeField(editable=False, null=True)),
                ("started_at", models.DateTimeField(editable=False, null=True)),
                ("key", models.UUIDField(default=uuid.uuid4, editable=False, unique=True)),
                ("title", models.CharField(max_length=200)),
                ("follows_live", models.BooleanField(default=False)),
                (
                    "trigger",
                    models.CharField(
                        choices=[
                            ("schedule", "Schedule"),
                            ("manual", "Manual"),
                            ("api", "API"),
                            ("webhook", "Push"),
                            ("upstream", "Another workflow"),
                            ("external", "Outside Formbeat"),
                        ],
                        max_length=16,
                    ),
                ),
                ("due_at", models.DateTimeField(null=True)),
                ("speaks_for_workflow", models.BooleanField(default=False)),
                ("is_partial_rerun", models.BooleanField(default=False)),
                ("request_key", models.CharField(blank=True, max_length=64)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("running", "Running"),
                            ("canceling", "Cancelling"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="waiting",
                        max_length=16,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("notice", models.TextField(blank=True)),
                ("action_count", models.PositiveIntegerField(default=0)),
                ("bytes_billed", models.BigIntegerField(null=True)),
                ("engine_notes", models.JSONField(default=dict)),
                ("hold_reason", models.CharField(blank=True, max_length=500)),
                (
                    "repository",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runs",
                        to="scheduling.repository",
                    ),
                ),
                (
                    "rerun_of",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="reruns",
                        to="scheduling.run",
                    ),
                ),
                (
                    "result",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="runs",
                        to="scheduling.compilationresult",
                    ),
                ),
                (
                    "run_as_user",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "started_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "waits_for",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="waiters",
                        to="scheduling.run",
                    ),
                ),
            ],
            options={"ordering": ["-id"], "abstract": False},
        ),
        migrations.CreateModel(
            name="DueTime",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("due_at", models.DateTimeField()),
                ("last_due_at", models.DateTimeField(db_index=True)),
                ("count", models.PositiveIntegerField(default=1)),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("ran", "Ran"),
                            ("queued", "Queued"),
                            ("skipped", "Skipped for overlap"),
                            ("missed", "Missed"),
                            ("paused", "Paused"),
                            ("frozen", "Frozen"),
                            ("no_live_result", "No live result"),
                            ("failed_to_start", "Failed to start"),
                        ],
                        max_length=16,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                (
                    "configuration",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="due_times",
                        to="scheduling.configuration",
                    ),
                ),
                (
                    "result",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="due_times",
                        to="scheduling.compilationresult",
                    ),
                ),
                (
                    "freeze",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="due_times",
                        to="scheduling.freeze",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="due_times",
                        to="scheduling.run",
                    ),
                ),
            ],
            options={"ordering": ["-due_at"]},
        ),
        migrations.CreateModel(
            name="RunAction",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("started_at", models.DateTimeField(editable=False, null=True)),
                ("target", models.TextField()),
                ("kind", models.CharField(max_length=32)),
                ("writes", models.BooleanField(default=False)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("running", "Running"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("skipped", "Skipped"),
                            ("cancelled", "Cancelled"),
                            ("disabled", "Disabled"),
                        ],
                        default="pending",
                        max_length=16,
                    ),
                ),
                ("attempt", models.PositiveSmallIntegerField(default=1)),
                ("finished_at", models.DateTimeField(null=True)),
                ("sql", models.TextField(blank=True)),
                ("error", models.TextField(blank=True)),
                ("retryable", models.BooleanField(default=False)),
                ("job_id", models.TextField(blank=True)),
                ("job_url", models.TextField(blank=True)),
                ("bytes_billed", models.BigIntegerField(null=True)),
                ("details", models.JSONField(default=dict)),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="actions",
                        to="scheduling.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ServiceAccount",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("email", models.EmailField(max_length=254, unique=True)),
                (
                    "groups",
                    models.ManyToManyField(
                        blank=True, help_text="So may the members of these groups.", to="auth.group"
                    ),
                ),
                (
                    "users",
                    models.ManyToManyField(
                        blank=True,
                        help_text="These users may act as the account.",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={"ordering": ["email"]},
        ),
        migrations.AddField(
            model_name="run",
            name="service_account",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="scheduling.serviceaccount",
            ),
        ),
        migrations.AddField(
            model_name="repository",
            name="service_account",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                to="scheduling.serviceaccount",
                verbose_name="default service account",
            ),
        ),
        migrations.AddField(
            model_name="datapreparation",
            name="service_account",
            field=models.ForeignKey(
                blank=True,
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="scheduling.serviceaccount",
            ),
        ),
        migrations.AddField(
            model_name="compilationresult",
            name="stored_graph",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="results",
                to="scheduling.storedgraph",
            ),
        ),
        migrations.CreateModel(
            name="Upload",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.UUIDField(default=uuid.uuid4, editable=False, unique=True)),
                ("file_name", models.CharField(max_length=255)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "reading",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="scheduling.errand",
                    ),
                ),
                (
                    "repository",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="uploads",
                        to="scheduling.repository",
                    ),
                ),
                (
                    "storing",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="scheduling.errand",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Workspace",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=100,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9_-]+\\Z", "Use only letters, digits, hyphens and underscores."
                            )
                        ],
                        verbose_name="ID",
                    ),
                ),
                ("branch", scheduling.models.fields.CommitishField(blank=True, max_length=255)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "repository",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="workspaces",
                        to="scheduling.repository",
                    ),
                ),
            ],
            options={"ordering": ["name"]},
        ),
        migrations.AddField(
            model_name="compilationresult",
            name="workspace",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="results",
                to="scheduling.workspace",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="release",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="runs",
                to="scheduling.releaseconfig",
            ),
        ),
        migrations.AddField(
            model_name="releaseconfig",
            name="live_result",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="scheduling.compilationresult",
            ),
        ),
        migrations.AddField(
            model_name="releaseconfig",
            name="pinned_by",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="compilationresult",
            name="release",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="results",
                to="scheduling.releaseconfig",
            ),
        ),
        migrations.CreateModel(
            name="WorkflowConfig",
            fields=[
                (
                    "configuration_ptr",
                    models.OneToOneField(
                        auto_created=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        parent_link=True,
                        primary_key=True,
                        serialize=False,
                        to="scheduling.configuration",
                    ),
                ),
                (
                    "included_actions",
                    models.JSONField(
                        blank=True,
                        default=list,
                        validators=[scheduling.models.options.validate_names],
                        verbose_name="actions",
                    ),
                ),
                (
                    "included_tags",
                    models.JSONField(
                        blank=True,
                        default=list,
                        validators=[scheduling.models.options.validate_names],
                        verbose_name="tags",
                    ),
                ),
                (
                    "include_dependencies",
                    models.BooleanField(
                        default=False, help_text="Also run everything that the selection reads from."
                    ),
                ),
                (
                    "include_dependents",
                    models.BooleanField(
                        default=False, help_text="Also run everything that reads from the selection."
                    ),
                ),
                (
                    "full_refresh",
                    models.BooleanField(
                        default=False,
                        help_text="Rebuild incremental tables from scratch, except protected ones.",
                    ),
                ),
                ("batch_priority", models.BooleanField(default=False)),
                (
                    "max_parallel",
                    models.PositiveSmallIntegerField(
                        default=8,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(250),
                        ],
                        verbose_name="actions at once",
                    ),
                ),
                (
                    "time_limit",
                    models.PositiveIntegerField(
                        default=1440,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10080),
                        ],
                        verbose_name="time limit in minutes",
                    ),
                ),
                (
                    "retries",
                    models.PositiveSmallIntegerField(
                        default=0,
                        help_text="Failed actions run again after 30 seconds, then 60, and so on, where that is safe.",
                        validators=[django.core.validators.MaxValueValidator(5)],
                        verbose_name="automatic retries",
                    ),
                ),
                (
                    "compile_first",
                    models.BooleanField(
                        default=False,
                        help_text="Take a new snapshot of the release first, so that the run has the latest code.",
                        verbose_name="compile before each run",
                    ),
                ),
                (
                    "after",
                    models.ForeignKey(
                        blank=True,
                        help_text="Start whenever a run of this other workflow succeeds.",
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="followers",
                        to="scheduling.workflowconfig",
                        verbose_name="also start after",
                    ),
                ),
                (
                    "preparation",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="schedules",
                        to="scheduling.datapreparation",
                    ),
                ),
                (
                    "release",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="workflows",
                        to="scheduling.releaseconfig",
                    ),
                ),
                (
                    "run_as_user",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "service_account",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="scheduling.serviceaccount",
                    ),
                ),
            ],
            options={"verbose_name": "workflow configuration"},
            bases=("scheduling.configuration", models.Model),
        ),
        migrations.AddField(
            model_name="run",
            name="workflow",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="runs",
                to="scheduling.workflowconfig",
            ),
        ),
        migrations.AddField(
            model_name="alertdestination",
            name="workflow",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="scheduling.workflowconfig",
            ),
        ),
        migrations.CreateModel(
            name="Deployment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("content", models.JSONField()),
                ("note", models.CharField(blank=True, max_length=200)),
                ("deployed_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "deployed_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "preparation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deployments",
                        to="scheduling.datapreparation",
                    ),
                ),
                (
                    "result",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="deployment",
                        to="scheduling.compilationresult",
                    ),
                ),
            ],
            options={
                "ordering": ["-number"],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("preparation", "number"), name="deployment_number_is_unique"
                    )
                ],
            },
        ),
        migrations.AddIndex(
            model_name="errand",
            index=models.Index(
                condition=models.Q(("wake_at__isnull", False)), fields=["wake_at"], name="errand_wake"
            ),
        ),
        migrations.AddConstraint(
            model_name="membership",
            constraint=models.CheckConstraint(
                condition=models.Q(("user__isnull", True), ("group__isnull", True), _connector="XOR"),
                name="member_is_user_or_group",
                violation_error_message="Choose either a user or a group.",
            ),
        ),
        migrations.AddConstraint(
            model_name="membership",
            constraint=models.UniqueConstraint(
                fields=("repository", "user"),
                name="one_role_per_user",
                violation_error_message="They are a member already. Change their role instead.",
            ),
        ),
        migrations.AddConstraint(
            model_name="membership",
            constraint=models.UniqueConstraint(
                fields=("repository", "group"),
                name="one_role_per_group",
                violation_error_message="They are a member already. Change their role instead.",
            ),
        ),
        migrations.AddIndex(
            model_name="googlesync",
            index=models.Index(
                condition=models.Q(("wake_at__isnull", False)), fields=["wake_at"], name="googlesync_wake"
            ),
        ),
        migrations.AddConstraint(
            model_name="configuration",
            constraint=models.UniqueConstraint(
                fields=("repository", "kind", "name"),
                name="configuration_name_is_unique",
                violation_error_message="This ID is already in use in this repository.",
            ),
        ),
        migrations.AddIndex(
            model_name="duetime",
            index=models.Index(fields=["outcome", "last_due_at"], name="scheduling__outcome_916dc1_idx"),
        ),
        migrations.AddConstraint(
            model_name="duetime",
            constraint=models.UniqueConstraint(fields=("configuration", "due_at"), name="due_only_once"),
        ),
        migrations.AddConstraint(
            model_name="runaction",
            constraint=models.UniqueConstraint(fields=("run", "target"), name="action_once_per_run"),
        ),
        migrations.AddConstraint(
            model_name="repository",
            constraint=models.UniqueConstraint(
                fields=("project", "location", "name"),
                name="repository_name_is_unique",
                violation_error_message="A repository with this ID already exists.",
            ),
        ),
        migrations.AddConstraint(
            model_name="datapreparation",
            constraint=models.UniqueConstraint(
                fields=("repository", "name"),
                name="preparation_name_is_unique",
                violation_error_message="This repository already has a data preparation with this ID.",
            ),
        ),
        migrations.AddConstraint(
            model_name="workspace",
            constraint=models.UniqueConstraint(
                fields=("repository", "name"), name="workspace_name_is_unique"
            ),
        ),
        migrations.AddIndex(
            model_name="compilationresult",
            index=models.Index(
                condition=models.Q(("wake_at__isnull", False)),
                fields=["wake_at"],
                name="compilationresult_wake",
            ),
        ),
        migrations.AddIndex(
            model_name="compilationresult",
            index=models.Index(
                condition=models.Q(("finished_at", None)), fields=["release"], name="result_active"
            ),
        ),
        migrations.AddConstraint(
            model_name="workflowconfig",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("release__isnull", True), ("preparation__isnull", True), _connector="XOR"
                ),
                name="workflow_has_one_source",
                violation_error_message="Choose a release to run.",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("wake_at__isnull", False)), fields=["wake_at"], name="run_wake"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["repository", "-id"], name="scheduling__reposit_0b3176_idx"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["workflow", "-id"], name="scheduling__workflo_e9da0b_idx"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                fields=["workflow", "created_at", "state"], name="scheduling__workflo_4f874e_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="run", index=models.Index(fields=["title", "-id"], name="scheduling__title_54f613_idx")
        ),
        migrations.AddIndex(
            model_name="run", index=models.Index(fields=["state", "-id"], name="scheduling__state_2a5396_idx")
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["trigger", "-id"], name="scheduling__trigger_6dd567_idx"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["finished_at"], name="scheduling__finishe_10ccd2_idx"),
        ),
        migrations.AddIndex(
            model_name="run", index=models.Index(fields=["created_at"], name="scheduling__created_5c32c9_idx")
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("finished_at", None)), fields=["repository"], name="run_active"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("finished_at", None)), fields=["workflow"], name="run_active_workflow"
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("request_key", ""), _negated=True),
                fields=("request_key",),
                name="one_run_per_request",
            ),
        ),
    ]
