export default {
  Upload: "上传",
};
