// What a tab keeps across a reload. It is kept apart for each folder, since another may be served at this address.

import { status } from "./status.js";

const place = (name) => `${name} ${status.places?.answers}`;

export const recall = (name, otherwise) => JSON.parse(sessionStorage.getItem(place(name))) ?? otherwise;

export const remember = (name, value) => sessionStorage.setItem(place(name), JSON.stringify(value));
