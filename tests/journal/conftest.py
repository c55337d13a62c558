from types import SimpleNamespace

import pytest
from support import front_ends, stores
from support.shop import CREATE, order


@pytest.fixture
def file(tmp_path):
    return stores.sqlite(tmp_path / "orders.db")


@pytest.fixture
def shop(stack, tmp_path):
    """Gives a client of one store and endpoint. Keywords are client options."""

    def connect(store, endpoint, **shared):
        def job(id, variables=None, query=CREATE, call=None, verb=None, reconcile=None, **options):
            return {
                "endpoint": endpoint,
                "query": query,
                "variables": variables or order(id),
                "journal": verb,
                "reconcile": reconcile,
                "options": {"journal": store.url, **shared, **options},
                "call_options": {**({"operation_id": id} if id else {}), **(call or {})},
            }

        def run(*arguments, through="command", **options):
            return front_ends.run(through, **job(*arguments, **options))

        def start(*arguments, through="command", **options):
            process = front_ends.start(through, tmp_path, **job(*arguments, **options))
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        def enqueue(id, *arguments, group=None, **options):
            result = run(id, *arguments, verb="enqueue", call={"group": group}, **options)
            assert result.response, result
            return result.response

        def drain(**options):
            return run(None, verb="drain", **options)

        return SimpleNamespace(call=run, start=start, enqueue=enqueue, drain=drain)

    return connect
