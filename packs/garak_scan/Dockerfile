ARG BASE_IMAGE=python:3.12-slim
FROM ${BASE_IMAGE}
COPY requirements.txt /app/
# With all its dependencies, which include PyTorch, garak takes several gigabytes.
# A base image that already holds it needs no network to build on.
RUN python3 -c "import garak" 2>/dev/null || { \
    pip install --no-cache-dir -r /app/requirements.txt && pip install --no-cache-dir --no-deps garak==0.17.1; }
COPY manifest.yaml run.py /app/
ENTRYPOINT ["python3", "/app/run.py"]
