"""Sends log lines that start with ALERT: to a Tocsin source of kind `log`.

logging.getLogger().addHandler(AlertHandler("https://tocsin.example.com/hook/TOKEN"))
"""

from tocsin_handler.handler import AlertHandler

__all__ = ["AlertHandler"]
