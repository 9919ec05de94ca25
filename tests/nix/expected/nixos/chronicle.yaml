{
  "machine": "Laptop",
  "machines": {
    "laptop": {
      "schedule": {
        "interval": "2m 30s"
      }
    }
  },
  "remotes": {
    "origin": {
      "url": "git@example.com:me/sessions.git"
    }
  },
  "schedule": {
    "interval": "1h",
    "timeout": "0.5h 1min"
  },
  "tokens": {
    "WORK": "$WORK/code"
  }
}
