"""Loopback stand-ins for the photo services, for any test.

    with FakeServices() as services:
        services.add_species("Vanessa cardui", photos, family="Nymphalidae")  # paths or bytes
        subprocess.run([...], env=os.environ | services.environment)

The replies are written here from the services' documentation. They are synthetic, not recordings.
"""

from tests.servers.loopback import Loopback, Reply, Request
from tests.servers.services import FakeServices

__all__ = ["FakeServices", "Loopback", "Reply", "Request"]
