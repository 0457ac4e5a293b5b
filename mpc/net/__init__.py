"""Links between machines: certificates, TLS, the handshake and heartbeats."""
