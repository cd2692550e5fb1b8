// A turn's model and effort, offered as DSH's own ACP server offers them. The driver does the choosing.

/** @typedef {{ inputModalities?: string[], reasoning?: { efforts: { id: string, name: string }[], defaultEffort?: string } }} ModelInfo */

export class Choice {
  #ctx
  /** @type {object[] | undefined} */
  #models
  /** @type {{ provider: string, model: string, reasoningEffort?: string } | undefined} */
  #selection
  /** @type {ModelInfo} */
  #info = {}

  /** @param {import('../index.js').Context} ctx */
  constructor(ctx) {
    this.#ctx = ctx
  }

  async options() {
    this.#models ??= await this.#list()
    const { provider, model, reasoningEffort = '' } = this.#selection ?? {}
    const efforts = this.#info.reasoning?.efforts.map(({ id, name }) => ({ value: id, name })) ?? []
    return [
      { id: 'model', category: 'model', currentValue: model ? JSON.stringify([provider, model]) : '', options: this.#models },
      { id: 'reasoning_effort', category: 'thought_level', currentValue: reasoningEffort, options: efforts },
    ].map(option => ({ ...option, name: option.id, type: 'select' }))
  }

  async #list() {
    const llm = this.#ctx.get('llm')
    const lists = llm.listProviders().map(async (/** @type {{ id: string }} */ provider) => {
      /** @type {{ id: string, name: string }[]} */
      const models = await llm.listModels(provider.id)
      return models.map(({ id, name }) => ({ value: JSON.stringify([provider.id, id]), name }))
    })
    // One provider that is down hides no other.
    return (await Promise.allSettled(lists)).flatMap(list => (list.status === 'fulfilled' ? list.value : []))
  }

  /** @param {string} option @param {string} value */
  async set(option, value) {
    if (option === 'model') {
      const [provider, model] = JSON.parse(value)
      this.#info = await this.#ctx.get('llm').resolveModelInfo(provider, model)
      this.#selection = { provider, model }
    }
    const reasoningEffort = option === 'model' ? this.#info.reasoning?.defaultEffort : value
    if (this.#selection && reasoningEffort !== undefined) this.#selection.reasoningEffort = reasoningEffort
    return this.options()
  }

  /** In the words of DSH's own ACP server, which the driver knows. */
  requireImages() {
    if (!this.#info.inputModalities?.includes('image')) throw new Error(`model "${this.#selection?.model}" does not declare image input`)
  }

  /** `sessionController.selectModel` would also change the person's default. @param {object} agent */
  applyTo(agent) {
    this.#ctx.get('sessionController').agents.selectForNextRequest(agent, { ...this.#selection })
  }
}
