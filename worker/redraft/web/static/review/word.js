// A Word file's text is a JSON object of its paragraphs, with markers for their formatting.

export const isWord = (file) => Boolean(file?.sha256);
export const withoutMarkers = (text) => text.replace(/<\/?[ga]\d+>|\{%\d+%\}/g, "");
export const paragraphsOf = (json) => Object.values(JSON.parse(json)).map(withoutMarkers).join("\n\n");
