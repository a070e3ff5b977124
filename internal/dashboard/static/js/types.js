// Types that several modules share. Browsers never load this file.

/**
 * An answer of the HTTP API. /v1/openapi.json describes each.
 * @typedef {Record<string, any>} Answer
 */

/** @typedef {{code: string, error: string}} Failure */

/**
 * The latest state of a read. During an outage it has both the failure and the last answer.
 * @typedef {{answer?: Answer, failure?: Failure, receivedAt?: number}} Result
 */

/** @typedef {Record<string, string | string[] | number | undefined>} Params */

/** @typedef {Node | string | false | null | undefined | readonly any[]} Content lists may nest */

/**
 * @typedef {object} View
 * @property {string} name
 * @property {string} kind
 * @property {string[] | null} periods
 * @property {string[] | null} by
 * @property {string} timezone
 * @property {string} state
 * @property {string} [latest]
 * @property {string[]} [rolling]
 * @property {string} [overall]
 * @property {string[]} [custom_periods]
 * @property {number} [history_step_seconds]
 */

/**
 * One row of the read `periods`. Its times are in the view's zone.
 * @typedef {object} Period
 * @property {string} label
 * @property {string} start
 * @property {string} end
 * @property {"expired" | "partly_expired" | "past" | "current" | "future"} state
 */

/**
 * The parameters in a page's address: period, at, last, from, through, group, member, with, and those of its lists.
 * @typedef {Record<string, string | undefined>} Choice
 */

/**
 * A choice, resolved against the server's groups and periods.
 * @typedef {object} Selection
 * @property {View} view
 * @property {Choice} choice with the defaults filled in
 * @property {Period[]} periods those of the range, or those that end with the chosen one; empty while they load
 * @property {{previous: string, next: string}} [adjacent] the labels of the periods beside the chosen one
 * @property {{from: string, to: string}} [range] the bounds of a range of dates; `to` is exclusive
 * @property {boolean} isPending a read that the selection depends on has no result yet
 * @property {Failure} [failure] of such a read
 */

/**
 * The fields of an answer that hold a list.
 * @typedef {object} ListFields
 * @property {string} rows
 * @property {string} [total] absent if the answer does not count its rows
 * @property {string} [offsetParam] the address parameter that holds the offset; `offset` by default
 */

/** @typedef {(answer: Answer) => Content} AnswerRenderer */

/**
 * All that a kind needs to render one view.
 * @typedef {object} Scope
 * @property {View} view
 * @property {Choice} choice
 * @property {Selection} selection
 * @property {Params} board the parameters that read the chosen board
 * @property {(verb: string, params: Params, render: AnswerRenderer) => HTMLElement} live renders the latest answer
 * @property {(verb: string, params: Params, fields: ListFields, render: AnswerRenderer) => HTMLElement} liveList
 *   renders the chosen page of the latest answer, and a pager
 */

/**
 * @typedef {object} Kind
 * @property {string} label
 * @property {string} icon an SVG path on a grid of 24
 * @property {(scope: Scope) => Content} card for the overview
 * @property {(scope: Scope) => Content} page
 * @property {(view: View) => string[]} [periods] when not the view's own; the first is the default
 * @property {(view: View) => string[]} [listDurations] the values of `last`; the first is the default
 * @property {(period: string) => number} [getSeriesLength] set if it shows a series, whose step is the period
 * @property {(view: View) => boolean} [supportsRange]
 * @property {boolean} [searchable] its page looks members up
 * @property {boolean} [mergesGroups] it can answer for all groups at once
 * @property {boolean} [joinsProfiles]
 */

export {};
