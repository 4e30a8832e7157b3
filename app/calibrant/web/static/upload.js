// Stores a file of answers as an inactive upload, then requests a fit that activates it atomically.

import { requestFit } from "./fit.js";
import { formatCount } from "./formatting.js";
import { fields, form, handleUpload, isAdding, sendFile, showProgress } from "./upload_form.js";
import { describeFailure, describeFit } from "./upload_report.js";
import { buildUrl } from "./urls.js";

async function uploadAndFit(datasetName, revision) {
  const datasetPath = `/v1/datasets/${datasetName}`;
  const method = isAdding() ? "POST" : "PUT";
  const upload = await sendFile(method, `${datasetPath}/answers`, { revision, activate: false });

  showProgress(`Fitting ${formatCount(upload.total, "answer")}`);
  const fitUrl = buildUrl(`${datasetPath}/calibrators`, { revision });
  const calibrator = await requestFit(fitUrl, form, upload.upload).catch((error) => {
    throw Object.assign(error, { upload });
  });

  const query = calibrator.active ? { revision } : { revision, version: calibrator.version };
  const link = {
    text: calibrator.active ? "Open the dataset" : `Open version ${calibrator.version}`,
    url: buildUrl(`/datasets/${datasetName}`, query),
  };
  return { ...describeFit(upload, calibrator), link };
}

handleUpload({
  sendUpload: uploadAndFit,
  describeError: (error) => describeFailure(error, error.upload),
});
