"""The log messages of a command."""

import logging
import sys


class _TqdmLogHandler(logging.Handler):
    """Writes log records to standard error without corrupting an active progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(f"popcore: {record.getMessage()}", sys.stderr)


def configure_logging() -> None:
    """Send the package's log records, from level INFO, to standard error."""
    logger = logging.getLogger("popcore")
    logger.setLevel(logging.INFO)
    logger.handlers, logger.propagate = [_TqdmLogHandler()], False
