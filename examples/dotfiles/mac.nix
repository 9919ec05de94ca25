{
  home = {
    username = "alice";
    homeDirectory = "/Users/alice";
  };

  services.chronicle.settings = {
    tokens.PROJECTS = "~/Developer";
    on_failure = ''osascript -e 'display notification (system attribute "CHRONICLE_FAILURE") with title "chronicle"' '';
  };
}
