"""A back end that stores nothing, so that Cinder runs without disks."""

from cinder.volume import driver


class Volumes(driver.VolumeDriver):
    """Accepts every volume."""

    def get_volume_stats(self, refresh: bool = False) -> dict[str, object]:
        return {
            "volume_backend_name": "none", "vendor_name": "none", "driver_version": "1", "storage_protocol": "iSCSI",
            "total_capacity_gb": 100000, "free_capacity_gb": 100000,
        }

    def initialize_connection(self, *args: object, **kwargs: object) -> dict[str, object]:
        return {"driver_volume_type": "fake", "data": {}}

    def clone_image(self, *args: object, **kwargs: object) -> tuple[None, bool]:
        return None, True

    def _nothing(self, *args: object, **kwargs: object) -> None:
        return None

    check_for_setup_error = create_volume = delete_volume = _nothing
    create_export = ensure_export = remove_export = terminate_connection = _nothing
