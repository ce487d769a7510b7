# The workers' image. A model is too large for a ConfigMap, and this way all workers have the same one.
FROM faultwatch:0.1.0
COPY --chown=10001 nats/worker.toml model.fw /etc/faultwatch/
