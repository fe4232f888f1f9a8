FROM python:3.12-slim-trixie AS build
WORKDIR /source
RUN python -m venv /opt/tocsin
COPY requirements.txt requirements-dev.txt ./
# Ansible is for jobs. Its version is pinned with the tools that test it.
RUN /opt/tocsin/bin/pip install --no-cache-dir -r requirements.txt -c requirements-dev.txt ansible-core
COPY . .
RUN /opt/tocsin/bin/pip install --no-cache-dir --no-deps . \
    && /opt/tocsin/bin/python -c "import shutil; from tocsin.local.programs import installed; \
shutil.copy(installed('opentofu=1.11') / 'tofu', '/opt/tocsin/bin')"

FROM python:3.12-slim-trixie
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git openssh-client iputils-ping tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home tocsin
COPY --from=build /opt/tocsin /opt/tocsin
ENV PATH=/opt/tocsin/bin:$PATH
USER 10001
WORKDIR /home/tocsin
EXPOSE 8080
# tini reaps the processes that a killed job leaves behind.
ENTRYPOINT ["tini", "--", "tocsin"]
CMD ["serve", "--host", "0.0.0.0"]
