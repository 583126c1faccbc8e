import pytest

from tests.support.redis_servers import redis_cluster


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    with redis_cluster(tmp_path_factory.mktemp("cluster")) as servers:
        yield servers


@pytest.fixture
def empty_cluster(cluster):
    for server in cluster:
        with server.client() as client:
            client.flushall()
    return cluster


@pytest.fixture(params=["redis", "cluster"])
def any_redis(request):
    """Its servers."""
    if request.param == "cluster":
        return request.getfixturevalue("empty_cluster")
    return [request.getfixturevalue("redis")]
