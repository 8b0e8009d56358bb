ARG BASE_IMAGE=python:3.12-slim
FROM ${BASE_IMAGE}
COPY requirements.txt /app/
# A base image that already holds lm-evaluation-harness needs no network to build on.
RUN python3 -c "import lm_eval, tenacity" 2>/dev/null || pip install --no-cache-dir -r /app/requirements.txt
COPY manifest.yaml run.py /app/
ENTRYPOINT ["python3", "/app/run.py"]
