from tracecap.model.networks.network import Network  # noqa: F401
