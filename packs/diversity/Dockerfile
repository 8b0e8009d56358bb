ARG BASE_IMAGE=python:3.12-slim
FROM ${BASE_IMAGE}
COPY manifest.yaml run.py /app/
ENTRYPOINT ["python3", "/app/run.py"]
