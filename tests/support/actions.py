"""Job actions, and the files that real tools run."""

import subprocess
import sys

MAIN_TF = """
variable "password" {{
  default   = "the-database-password"
  sensitive = true
}}
resource "terraform_data" "router" {{
  input = {{ value = "{value}", password = var.password }}
}}
"""

PLAYBOOK = """
- hosts: all
  gather_facts: false
  ignore_unreachable: {tolerant}
  tasks:
    - copy:
        content: "the-contents-of-a-file"
        dest: "{{{{ playbook_dir }}}}/{{{{ inventory_hostname }}}}.conf"
"""
LOCAL_HOST = f"ansible_connection=local ansible_python_interpreter={sys.executable}"
# Its ssh fails at once, without connecting to anything.
UNREACHABLE_HOST = "ansible_connection=ssh ansible_ssh_executable={folder}/no-ssh"


def shell(*argv, **more):
    return {"kind": "shell", "argv": list(map(str, argv)), **more}


def script(text, **more):
    return shell("sh", "-c", text, **more)


def tofu(verb, workspace="net"):
    return {"kind": f"tofu-{verb}", "workspace": workspace}


def playbook(**more):
    return {"kind": "playbook", "project": "infra", "playbook": "site.yml", **more}


def write_workspace(folder, value):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "main.tf").write_text(MAIN_TF.format(value=value))


def write_project(folder, *, reachable, unreachable=(), tolerant=False):
    folder.mkdir(exist_ok=True)
    (folder / "site.yml").write_text(PLAYBOOK.format(tolerant=tolerant))
    (folder / "no-ssh").write_text("#!/bin/sh\nexit 255\n")
    (folder / "no-ssh").chmod(0o755)
    # By default it is in the account's home, which a service account may not have.
    scratch = f"ansible_remote_tmp={folder.parent}/ansible-scratch"
    hosts = [f"{host} {LOCAL_HOST} {scratch}" for host in reachable]
    hosts += [f"{host} {UNREACHABLE_HOST.format(folder=folder)}" for host in unreachable]
    (folder / "inventory.ini").write_text("\n".join(hosts))


def commit_all(folder):
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for arguments in (["init", "-q", "-b", "main"], ["add", "."], ["commit", "-qm", "Change"]):
        subprocess.run([*git, *arguments], check=True)
    return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
