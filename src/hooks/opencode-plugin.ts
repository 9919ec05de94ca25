// Written by chronicle, to sync a session when a turn ends.
import { spawn, spawnSync } from "node:child_process";

const command: string[] = @command@;

export const Chronicle = async () => ({
  event: async ({ event }: any) => {
    if (event.type !== "session.idle") return;
    // `opencode run` exits without awaiting its plugins, so the command must block or be detached.
    if (command.includes("--wait")) {
      spawnSync(command[0], command.slice(1), { stdio: "ignore" });
      return;
    }
    const child = spawn(command[0], command.slice(1), { stdio: "ignore", detached: true });
    child.on("error", () => {}).unref();
  },
});
