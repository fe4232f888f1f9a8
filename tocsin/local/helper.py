"""Work that is done once, in a process of its own, whose threads and memory then go away."""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

from app.base.parent_process import die_with_parent

T = TypeVar("T")


def in_helper_process(work: Callable[..., T], *arguments: Any) -> T:
    forking = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(1, forking, die_with_parent, (os.getpid(),)) as helper:
        return helper.submit(work, *arguments).result()
