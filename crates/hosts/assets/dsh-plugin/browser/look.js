// DSH's theme and language, and the plugin's own few words in both languages.
import { Signal } from './react.js'

const en = {
  itself: 'DSH itself',
  panes: 'Panes',
  crewPanes: 'Crew panes',
  panesHint: "Other agents' own terminals, shared with this conversation",
  showPanes: 'Show panes',
  crewJobs: 'Crew jobs',
  jobsHint: 'Every job, with its progress and receipt',
  jobs: 'Jobs',
  workers: 'Workers',
  hosts: 'Hosts',
  settings: 'Settings',
  grantTitle: 'Give {} full access?',
  grantRisk: 'Its jobs may then change any file and run any command as you, in every conversation, until you run:',
  allow: 'Allow full access',
  cancel: 'Cancel',
  close: 'Close',
  notSaved: 'The target was not saved',
  unreachable: 'crew is unavailable',
  provenance: "From crew's own record. Open the job.",
  session: 'session',
  running: 'running',
  needs_input: 'needs input',
  done: 'done',
  failed: 'failed',
  cancelled: 'cancelled',
  timeout: 'timed out',
  interrupted: 'interrupted',
}

/** @type {typeof en} */
const zh = {
  itself: 'DSH 自己',
  panes: '窗格',
  crewPanes: 'Crew 窗格',
  panesHint: '其他智能体自己的终端，与本对话共用',
  showPanes: '显示窗格',
  crewJobs: 'Crew 任务',
  jobsHint: '所有任务及其进度和回执',
  jobs: '任务',
  workers: '执行者',
  hosts: '宿主',
  settings: '设置',
  grantTitle: '授予 {} 完全访问权限？',
  grantRisk: '此后在所有对话中，它的任务都能以你的身份修改任何文件、运行任何命令，直到你运行：',
  allow: '允许完全访问',
  cancel: '取消',
  close: '关闭',
  notSaved: '目标未能保存',
  unreachable: 'crew 不可用',
  provenance: '来自 crew 自己的记录。点击打开任务。',
  session: '会话',
  running: '运行中',
  needs_input: '等待输入',
  done: '已完成',
  failed: '失败',
  cancelled: '已取消',
  timeout: '已超时',
  interrupted: '已中断',
}

const DARK = 'data-ds-dark-theme'

/** @param {string} [language] */
export function wordsFor(language = document.documentElement.lang) {
  return language.startsWith('zh') ? zh : en
}

const read = () => ({ theme: document.body.hasAttribute(DARK) ? 'dark' : 'light', words: wordsFor() })

export const look = new Signal(read())

/** Adds the plugin's styles, and keeps `look` current. @returns {() => void} Undoes that. */
export function followPage() {
  const styles = Object.assign(document.createElement('link'), { rel: 'stylesheet', href: new URL('styles.css', import.meta.url).href })
  document.head.append(styles)
  const observer = new MutationObserver(() => look.set(read()))
  observer.observe(document.body, { attributeFilter: [DARK] })
  observer.observe(document.documentElement, { attributeFilter: ['lang'] })
  look.set(read())
  return () => {
    observer.disconnect()
    styles.remove()
  }
}
