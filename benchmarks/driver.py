"""Posts prepared bodies over a fixed number of kept-alive connections."""

import time

import pycurl


def post_all(url, bodies, connections, seconds=float("inf")):
    """Post until the bodies or the time run out. Returns the seconds taken."""
    multi = pycurl.CurlMulti()
    idle = [_handle(url) for _ in range(connections)]
    remaining = iter(bodies)
    in_flight = 0
    began = time.perf_counter()
    while True:
        while idle and time.perf_counter() - began < seconds and (body := next(remaining, None)):
            handle = idle.pop()
            handle.setopt(pycurl.POSTFIELDS, body)
            multi.add_handle(handle)
            in_flight += 1
        if not in_flight:
            return time.perf_counter() - began
        multi.perform()
        _, done, failed = multi.info_read()
        if failed:
            raise RuntimeError(f"a post failed: {failed[0][2]}")
        for handle in done:
            if (status := handle.getinfo(pycurl.RESPONSE_CODE)) not in (200, 201):
                raise RuntimeError(f"a post was answered with {status}")
            multi.remove_handle(handle)
            idle.append(handle)
            in_flight -= 1
        if not done:
            multi.select(0.1)


def _handle(url):
    handle = pycurl.Curl()
    handle.setopt(pycurl.URL, url)
    handle.setopt(pycurl.PROXY, "")
    handle.setopt(pycurl.TIMEOUT, 60)
    handle.setopt(pycurl.HTTPHEADER, ["Content-Type: application/json", "Expect:"])
    handle.setopt(pycurl.WRITEFUNCTION, len)
    return handle
