import pytest


@pytest.fixture
def bucket(s3_server, monkeypatch, tmp_path):
    from s3fs import S3FileSystem

    for name, value in {
        "EC2_METADATA_DISABLED": "true",
        "ENDPOINT_URL": s3_server,
        "ALLOW_HTTP": "true",
        "ACCESS_KEY_ID": "made-up",
        "SECRET_ACCESS_KEY": "made-up",
        "DEFAULT_REGION": "us-east-1",
        "CONFIG_FILE": str(tmp_path / "none"),
        "SHARED_CREDENTIALS_FILE": str(tmp_path / "none"),
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    store = S3FileSystem(use_listings_cache=False)
    store.mkdir("lake")
    yield store
    for stored in store.call_s3("list_objects_v2", Bucket="lake").get("Contents", ()):
        store.call_s3("delete_object", Bucket="lake", Key=stored["Key"])
    store.rmdir("lake")
    S3FileSystem.clear_instance_cache()
