"""Calls etcd's JSON gateway, which takes far less processor time than starting etcdctl for each call."""
import http.client
import json
import time


def call(member, method, timeout, **request):
    """Returns the reply, or {} if there is none in time."""
    connection = http.client.HTTPConnection(member, 2379, timeout=timeout)
    try:
        connection.request("POST", "/v3/" + method, json.dumps(request))
        reply = connection.getresponse()
        return json.load(reply) if reply.status == 200 else {}
    except (OSError, http.client.HTTPException):
        return {}
    finally:
        connection.close()


def retry(attempt):
    while not (result := attempt()):
        time.sleep(0.1)
    return result
