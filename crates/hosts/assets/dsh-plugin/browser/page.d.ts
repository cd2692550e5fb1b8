// What DSH's page offers a plugin's script.

interface Window {
  __ModuleLoader__: { load(module: { id: string; factory(require: <Module>(name: string) => Module): unknown }): void }
}
