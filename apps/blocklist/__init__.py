"""An organization's own blocklist rules, which its devices hold too."""
