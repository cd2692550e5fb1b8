// Loads the terminal's bundle. This file is in the top folder so that the path is the same before and after bundling.

export const loadTerminal = (): Promise<typeof import('./terminal.js')> => import('./terminal.js')
