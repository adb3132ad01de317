"""The `arcli` logger, which gets the tracebacks of authors' code."""

from arcli.core.secrets import redact


def log_error(message: str, error: BaseException, *, always: bool = False) -> str:
    """Log an error with its traceback, and give that traceback. Keys are redacted from it.

    Where logging is not set up, Python prints records on stderr. Only `always` lets it.
    """
    import logging
    import traceback

    text = redact("".join(traceback.format_exception(error))).rstrip()
    logger = logging.getLogger("arcli")
    if logger.isEnabledFor(logging.ERROR) and (always or logger.hasHandlers()):
        details = (type(error), error, error.__traceback__)
        record = logger.makeRecord(logger.name, logging.ERROR, __file__, 0, message, (), details)
        # Formatters print this in place of their own, unredacted rendering.
        record.exc_text = text
        logger.handle(record)
    return text
