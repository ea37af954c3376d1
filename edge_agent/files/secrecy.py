"""Files that are secret as a whole, so that no pattern can be trusted to find all that is secret in them."""

import re

_BY_PATH = re.compile(
    r"""/(?:
        [^/]*\.env | \.env[._-][^/]* | \.envrc
      | g?shadow | opasswd | \.?htpasswd | master\.passwd
      | id_(?:rsa|dsa|ecdsa|ed25519)[^/]* | ssh_host_\w+_key | privkey\d*\.pem
      | [^/]*\.(?:key|p8|p12|pfx|ppk|jks|keystore|keytab|kdbx|tfstate|secrets?)
      | (?:[^/]*[._-])?(?:credentials|secrets?)(?:\.(?:json|ya?ml|toml|ini|xml|txt|csv|conf|cfg|db|properties))?
      | [._]netrc | \.pgpass | \.my(?:login)?\.cnf | \.npmrc | \.pypirc | \.vault-token | \.s3cfg
      | \.docker/config\.json | \.kube/config | [^/]*kubeconfig
      | (?:run/secrets|run/credentials|ssl/private|\.gnupg)/.+
    )(?:[-~]|\.(?:bak|backup|old|orig|save|\d+))?\Z""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_MEANT_TO_BE_READ = (".pub", ".example", ".sample", ".template", ".dist")
_OPENS_WITH_KEY = re.compile(rb"\s*(?:-{4,5} ?BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY|PuTTY-User-Key-File|AGE-SECRET-KEY-)")


def is_secret(*paths: str, content: bytes = b"") -> bool:
    """Give the path both as typed and as resolved: either name may be the telling one."""
    names = [path for path in paths if not path.lower().endswith(_MEANT_TO_BE_READ)]
    if any(_BY_PATH.search(name) for name in names) or _OPENS_WITH_KEY.match(content):
        return True
    return b"PRIVATE KEY-----" in content and any(name.lower().endswith(".pem") for name in names)
