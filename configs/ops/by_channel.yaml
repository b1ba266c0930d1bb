# A vector, shaped to be broadcast over the dimensions that follow the channels.
arguments:
  trailing: {type: integer, least: 0, most: 7}
plain: false
steps:
  - return reshape(x, shape=[size(x)] + [1] * trailing)
