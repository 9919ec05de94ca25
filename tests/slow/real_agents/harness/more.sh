#!/bin/bash
# more.sh HOME SCRIPT   (inside sandbox.sh)
# Runs SCRIPT in HOME/app with Codex, Gemini CLI and OpenCode on the PATH and set up for mock_model.py,
# which logs to HOME/model.log. Existing settings files are not overwritten.
set -eu
export HOME=$1 SHELL=/bin/bash PATH=/opt/agents/more/node_modules/.bin:/mnt:$PATH
port=18080
url=http://127.0.0.1:$port
python3 -B /opt/harness/mock_model.py $port "$HOME/model.log" &

export MOCK_API_KEY=dummy
export GEMINI_API_KEY=dummy GOOGLE_GEMINI_BASE_URL=$url GEMINI_CLI_NO_RELAUNCH=1 GEMINI_CLI_TRUST_WORKSPACE=true
export OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_DEFAULT_PLUGINS=1
export OPENCODE_DISABLE_LSP_DOWNLOAD=1 npm_config_offline=true

write_default_settings() {
    mkdir -p "$(dirname "$1")"
    [ -e "$1" ] || cat >"$1"
}
write_default_settings ~/.codex/config.toml <<EOF
model = "gpt-5.5"
model_provider = "mock"
check_for_update_on_startup = false
approval_policy = "never"
sandbox_mode = "danger-full-access"
analytics.enabled = false
feedback.enabled = false
features = { plugins = false, apps = false, daemon_updates = false, daemon_auto_start = false }
notice.model_migrations = { "gpt-5.5" = "gpt-6-sol" }
model_providers.mock = { name = "mock", base_url = "$url/v1", wire_api = "responses", env_key = "MOCK_API_KEY" }
model_providers.other = { name = "other", base_url = "$url/other", wire_api = "responses", env_key = "MOCK_API_KEY" }
projects."$HOME/app".trust_level = "trusted"
EOF
write_default_settings ~/.gemini/settings.json <<EOF
{"security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": "gemini-2.5-pro"},
 "privacy": {"usageStatisticsEnabled": false}, "telemetry": {"enabled": false},
 "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}}
EOF
write_default_settings ~/.config/opencode/opencode.json <<EOF
{"autoupdate": false, "share": "disabled", "model": "mock/m", "permission": "allow",
 "provider": {"mock": {"npm": "@ai-sdk/openai-compatible", "models": {"m": {}},
                       "options": {"baseURL": "$url/v1", "apiKey": "dummy"}}}}
EOF

until (: </dev/tcp/127.0.0.1/$port) 2>/dev/null; do
    kill -0 $!
    sleep 0.05
done
cd ~/app
bash -euc "$2" </dev/null
