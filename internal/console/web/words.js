// @ts-check
// What every search box and filter makes of the text in it.

/** @type {(text: string) => string[]} double quotes keep a phrase together */
export const wordsOf = (text) => [...text.matchAll(/["“]([^"”]+)["”]|\S+/g)].map(([word, phrase]) => phrase ?? word);

/**
 * Reports whether a row has all the words, in any letter case.
 * @param {string[]} words
 * @param {unknown[]} cells all that the row shows, and what else it may be found by
 * @returns {boolean}
 */
export function fits(words, cells) {
  const text = cells.join(" ").toLowerCase();
  return words.every((word) => text.includes(word.toLowerCase()));
}
