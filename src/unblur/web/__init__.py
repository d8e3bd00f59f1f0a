"""The page that `unblur serve` shows. It needs the `web` extra."""
