"""The dashboard, the alerts and the budget."""

from aws_cdk import CfnOutput, Stack
from constructs import Construct

from shardline.contract import outputs
from shardline_constructs import Alerts, Dashboard
from shardline_stacks.account import PROJECT_TAG, log_key, stack_options
from shardline_stacks.inference import InferenceStack
from shardline_stacks.settings import Settings
from shardline_stacks.training import TrainingStack

_LONGEST_ALARM_MINUTES = 1440  # CloudWatch's limit for one-minute periods


class MonitoringStack(Stack):
    def __init__(
        self,
        scope: Construct,
        settings: Settings,
        *,
        training: TrainingStack | None,
        inference: InferenceStack | None,
    ) -> None:
        super().__init__(scope, **stack_options(settings, outputs.MONITORING, "the dashboard and alerts"))
        project, chosen = settings.project.name, settings.monitoring
        # Parked, it imports nothing of the inference stack, which can then be destroyed without this one.
        endpoint = inference.fleet.endpoint if inference and settings.inference.max_instances != 0 else None
        dashboard = Dashboard(
            self,
            "Dashboard",
            project=project,
            endpoint=endpoint,
            training=bool(training),
            serving=bool(inference),
        )

        alerts = Alerts(self, "Alerts", project=project, emails=chosen.emails, key=log_key(self, settings))
        alerts.on_failed_nodes()
        if training:
            self.add_stack_dependency(training)
            idle_minutes = chosen.idle_gpu_minutes + settings.training.keep_warm_minutes
            alerts.on_idle_gpus(minutes=min(idle_minutes, _LONGEST_ALARM_MINUTES))
            alerts.on_failed_jobs(training.fleet.queue_names)
        if endpoint:
            alerts.on_unhealthy(endpoint)
            alerts.on_bad_replies(endpoint, slow_seconds=chosen.slow_reply_seconds)
            alerts.on_bad_models()
        if chosen.monthly_budget_usd:
            tag = (PROJECT_TAG, project) if chosen.budget_by_tag else None
            alerts.on_spending(monthly_usd=chosen.monthly_budget_usd, tag=tag)
            alerts.no_budget.override_logical_id("NoBudget")

        CfnOutput(self, "DashboardName", value=dashboard.dashboard.dashboard_name)
        CfnOutput(self, outputs.ALERTS_TOPIC, value=alerts.topic.topic_arn)
