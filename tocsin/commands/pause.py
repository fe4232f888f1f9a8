import click

from tocsin.remote.session import Session, with_session
from tocsin.remote.terminal import moment


@click.command()
@click.option("--for", "duration", required=True, help="How long, such as 1h.")
@click.option("--reason", "-m", default="", help="Why.")
@click.option("--cancel-running", is_flag=True, help="Also stop their running jobs.")
@with_session
def pause(session: Session, duration: str, reason: str, cancel_running: bool) -> None:
    """Stop rules and schedules from starting jobs. Alerts still notify."""
    request = {"for": duration, "reason": reason, "cancel_running": cancel_running}
    answer = session.api.post("/pause", request)
    stopping = "".join(f" Asked job {id} to stop." for id in answer["stopping"])
    session.report(answer, f"Jobs are paused until {moment(answer['until'])}.{stopping}")


@click.command()
@with_session
def resume(session: Session) -> None:
    """End a pause, so that jobs start again."""
    session.report(
        session.api.call("DELETE", "/pause"), "Rules and schedules can start jobs again."
    )
