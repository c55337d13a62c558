"""Pages through a list, or uploads a file, and prints the count and the seconds."""

import sys
import time

name, url, query, file = sys.argv[1:]
if name == "steadycall":
    import steadycall

    client = steadycall.Client(url)

    def upload():
        return client.request(query, files={"file": file})

    def nodes():
        return client.paginate(query)
else:
    import gql
    from gql.transport.requests import RequestsHTTPTransport

    session = gql.Client(transport=RequestsHTTPTransport(url)).connect_sync()
    document = gql.gql(query)

    def upload():
        document.variable_values = {"file": gql.FileVar(file)}
        return session.execute(document, upload_files=True)

    def nodes():
        while True:
            page = session.execute(document)["orders"]
            yield from page["nodes"]
            if not page["pageInfo"]["hasNextPage"]:
                return
            document.variable_values = {"after": page["pageInfo"]["endCursor"]}


began = time.perf_counter()
print(len(upload()) if file else sum(1 for _ in nodes()), time.perf_counter() - began)
