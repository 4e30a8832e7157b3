// Requests to the JSON API, which accepts the dashboard's session cookie.

// `problem` is a problem+json response. Its `errors` locate invalid input, and its `parameters`
// name what the caller has to set.
export class RequestError extends Error {
  constructor(message, problem) {
    super(message);
    this.status = problem?.status;
    this.code = problem?.code;
    this.faults = problem?.errors ?? [];
    this.parameters = problem?.parameters ?? [];
  }
}

function buildResponseError(status, problem) {
  if (status === 401) return new RequestError("You are signed out. Reload to sign in.", problem);
  return new RequestError(problem?.detail ?? `The service replied with status ${status}.`, problem);
}

// Uses XMLHttpRequest, because fetch does not report upload progress.
export function sendRequest(method, url, body, options = {}) {
  const { headers = {}, responseType = "json", onProgress, timeoutMilliseconds = 0 } = options;
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, url);
    request.responseType = responseType;
    request.timeout = timeoutMilliseconds;
    for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
    if (onProgress) request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onerror = request.ontimeout = () =>
      reject(new RequestError("The service did not answer. Check the connection and try again."));
    request.onload = () => {
      const { status, response } = request;
      if (status < 300) resolve(response);
      else reject(buildResponseError(status, response));
    };
    request.send(body);
  });
}

export function sendJson(method, url, payload, options = {}) {
  const headers = { "Content-Type": "application/json" };
  return sendRequest(method, url, JSON.stringify(payload), { ...options, headers });
}
