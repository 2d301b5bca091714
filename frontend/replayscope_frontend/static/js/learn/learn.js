export function mountLearn() {}
