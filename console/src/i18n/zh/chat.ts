export default {
  Send: "发送",
};
