"""Sends orders from workers in every front end, while killing and pausing them at random."""

import random
import signal
import time
from collections import Counter

from .front_ends import FRONT_ENDS, start
from .manual import run_script
from .shop import CREATE, item, references

TIMEOUT = 1
LEASE = TIMEOUT + 8


def crash_test(store, endpoint, folder, protected, orders, kills, rate, seed=1):
    """Half of the orders go by the outbox, and half by batches that are run again and again."""
    chance, counts = random.Random(seed), Counter()
    options = {"journal": store.url, "timeout": TIMEOUT, "base_delay": 0.02, "max_delay": 0.5}
    options.update(account="shop", rate=f"{rate}/1s", idempotency="header" if protected else "none")
    script = f"""
import asyncio, steadycall
journal = steadycall.AsyncClient({endpoint!r}, **{options!r}).journal
async def enqueue(lane):
    for id in map(str, range(lane, {orders // 2}, 50)):
        await journal.enqueue({CREATE!r}, {{"input": {{"reference": id}}}}, operation_id=id)
async def main():
    await asyncio.gather(*map(enqueue, range(50)))
asyncio.run(main())
"""
    run_script("python", script, folder)
    direct = range(orders // 2, orders)
    batches = [direct[first : first + 50] for first in range(0, len(direct), 50)]

    def begin(batch):
        work = {"batch": list(map(item, batch))} if batch else {"journal": "drain"}
        job = {**work, "options": options, "call_options": {"concurrency": 2}}
        process = start(chance.choice(FRONT_ENDS), folder, endpoint, **job)
        process.batch, process.wakes_at = batch, None
        return process

    def is_finished(process):
        printed = process.output.read_text()
        return process.returncode >= 0 and "unavailable" not in printed

    workers, deadline = [], time.monotonic() + 120 + 4 * orders / rate
    try:
        while batches or workers or counts["kills"] < kills:
            assert time.monotonic() < deadline, [each.output.read_text()[-500:] for each in workers]
            for process in [process for process in workers if process.poll() is not None]:
                workers.remove(process)
                batches += [process.batch] if process.batch and not is_finished(process) else []
            awake = [process for process in workers if not process.wakes_at]
            is_wild = counts["kills"] < kills
            if batches and sum(bool(each.batch) for each in awake) < (3 if is_wild else 12):
                workers.append(begin(batches.pop(0)))
            if is_wild and sum(not process.batch for process in awake) < 3:
                workers.append(begin(None))
            time.sleep(chance.expovariate(kills * rate / orders) if is_wild else 0.05)
            for process in workers:
                if process.wakes_at and process.wakes_at < time.monotonic():
                    process.wakes_at = process.send_signal(signal.SIGCONT)
            if not (is_wild and awake):
                continue
            victim = chance.choice(awake)
            if counts["pauses"] * 40 + 5 <= counts["kills"]:
                victim.send_signal(signal.SIGSTOP)
                victim.wakes_at = time.monotonic() + LEASE + 1
                counts["pauses"] += 1
            elif victim.poll() is None:
                victim.kill()
                counts["kills"] += 1
            if store.server and counts["kills"] >= kills // 2 and not counts["restarts"]:
                store.server.crash()
                store.server.start()
                counts["restarts"] += 1
        workers.append(begin(None))
        workers[0].wait(deadline - time.monotonic())
    finally:
        for process in workers:
            process.kill()
            process.wait()

    placed, states = Counter(references(endpoint)), store.states()
    assert [id for id, times in placed.items() if times > 1] == []
    assert set(states) == set(map(str, range(orders)))
    allowed = {"done"} if protected else {"done", "in_doubt"}
    assert set(states.values()) <= allowed, store.records("list", "--state=pending,sending,failed")
    assert [id for id, state in states.items() if state == "done" and id not in placed] == []
    return {**counts, **Counter(states.values()), "placed": len(placed)}
