// Written by chronicle, to sync a session when it ends.
import { spawn } from "node:child_process";

const command: string[] = @command@;

export default function (pi: any) {
  pi.on("session_shutdown", () => {
    // Waiting keeps a closing terminal from ending the command early. `--wait` has its own timeout.
    const timeout = command.includes("--wait") ? undefined : 2000;
    return new Promise<void>((done) => {
      const child = spawn(command[0], command.slice(1), { stdio: "ignore", timeout });
      child.on("error", () => done()).on("exit", () => done());
    }).catch(() => {});
  });
}
