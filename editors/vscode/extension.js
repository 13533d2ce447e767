const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

async function start() {
  const command = vscode.workspace.getConfiguration("kernlint").get("path");
  const documentSelector = ["cpp", "c", "python"].map((language) => ({ scheme: "file", language }));
  client = new LanguageClient("kernlint", "kernlint", { command, args: ["server"] }, { documentSelector });
  try {
    await client.start();
  } catch {
    vscode.window.showErrorMessage(`Could not start "${command} server". Install kernlint, or set kernlint.path.`);
  }
}

async function deactivate() {
  if (client?.isRunning()) await client.stop();
}

async function restart() {
  await deactivate();
  await start();
}

function activate(context) {
  context.subscriptions.push(
    vscode.commands.registerCommand("kernlint.restart", restart),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("kernlint.path") && restart()),
  );
  return start();
}

module.exports = { activate, deactivate };
