// A V4L2 camera for LD_PRELOAD, written to the kernel's header and manual. The device is the plain file that
// V4L2_EMULATOR names. Its first bytes are the camera's state, which outlives a close. Then come the
// `given` bytes of a frame, if the camera is to keep its format and send that frame, and then the buffers.
// As a real driver does, it answers a request that it cannot meet with the nearest that it can.
#include <errno.h>
#include <linux/videodev2.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FLOWING, STALLED, UNPLUGGED };
enum { BUFFER_BYTES = 1 << 20 };
static struct { __u32 link, format, width, height, rate, padding, automatic, exposure, given; } camera;
static __u32 queued, sequence;

static int is_camera(int fd) {
  struct stat ours, theirs;
  return !stat(getenv("V4L2_EMULATOR"), &ours) && !fstat(fd, &theirs) && ours.st_ino == theirs.st_ino &&
         ours.st_dev == theirs.st_dev && pread(fd, &camera, sizeof camera, 0) > 0;
}

static __u32 row_bytes(void) {
  return camera.width * (camera.given || camera.format == V4L2_PIX_FMT_GREY ? 1 : 2) + camera.padding;
}

static void describe(struct v4l2_buffer *buffer) {
  buffer->length = BUFFER_BYTES;
  buffer->bytesused = camera.given ? camera.given : row_bytes() * camera.height;
  buffer->m.offset = (buffer->index + 1) * BUFFER_BYTES;
}

// A sample is its column's number in 8 bits, and 4000 more in 16.
static void expose(int fd, __u32 offset) {
  static unsigned char row[BUFFER_BYTES];
  if (camera.given) return (void)pwrite(fd, row, pread(fd, row, camera.given, sizeof camera), offset);
  for (__u32 x = 0; x < camera.width; x++)
    if (camera.format == V4L2_PIX_FMT_GREY) row[x] = x;
    else if (camera.format == V4L2_PIX_FMT_YUYV) row[2 * x] = x, row[2 * x + 1] = 128;
    else row[2 * x] = 4000 + x, row[2 * x + 1] = (4000 + x) >> 8;
  for (__u32 y = 0; y < camera.height; y++) pwrite(fd, row, row_bytes(), offset + y * row_bytes());
}

static int answer(int fd, __u32 request, void *argument) {
  struct v4l2_pix_format *pix = &((struct v4l2_format *)argument)->fmt.pix;
  struct v4l2_fract *period = &((struct v4l2_streamparm *)argument)->parm.capture.timeperframe;
  struct v4l2_buffer *buffer = argument;
  struct v4l2_control *control = argument;
  switch (request) {
    case VIDIOC_QUERYCAP:
      ((struct v4l2_capability *)argument)->capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING;
      return 0;
    case VIDIOC_S_FMT:
      if (!camera.given)
        camera.format = pix->pixelformat == V4L2_PIX_FMT_Y16 || pix->pixelformat == V4L2_PIX_FMT_GREY
                            ? pix->pixelformat : V4L2_PIX_FMT_YUYV;
      camera.width = pix->width > 700 ? 800 : pix->width > 400 ? 640 : 200;
      camera.height = camera.width * 3 / 4;  // falls through
    case VIDIOC_G_FMT:
      *pix = (struct v4l2_pix_format){camera.width, camera.height, camera.format, V4L2_FIELD_NONE, row_bytes(),
                                      row_bytes() * camera.height};
      return 0;
    case VIDIOC_S_PARM:
      camera.rate = period->denominator > 45 * period->numerator ? 60 : 30;  // falls through
    case VIDIOC_G_PARM:
      *period = (struct v4l2_fract){1, camera.rate};
      return 0;
    case VIDIOC_QUERYCTRL:
      return control->id == V4L2_CID_GAIN ? EINVAL : 0;
    case VIDIOC_S_CTRL:
      if (control->id == V4L2_CID_EXPOSURE_AUTO) camera.automatic = control->value;
      else if (camera.automatic != V4L2_EXPOSURE_MANUAL) return EACCES;
      else camera.exposure = control->value > 100 ? 100 : control->value;  // falls through
    case VIDIOC_G_CTRL:
      control->value = control->id == V4L2_CID_EXPOSURE_AUTO ? camera.automatic : camera.exposure;
      return 0;
    case VIDIOC_REQBUFS:
      return ftruncate(fd, 9 * BUFFER_BYTES);
    case VIDIOC_QUERYBUF:
      describe(buffer);
      return 0;
    case VIDIOC_QBUF:
      if (queued & 1 << buffer->index) return EINVAL;
      queued |= 1 << buffer->index;
      return 0;
    case VIDIOC_DQBUF:
      if (camera.link == STALLED || !queued) return EAGAIN;
      buffer->index = __builtin_ctz(queued);
      queued ^= 1 << buffer->index;
      buffer->timestamp.tv_sec = buffer->sequence = ++sequence;
      describe(buffer);
      expose(fd, buffer->m.offset);
      return 0;
    case VIDIOC_STREAMOFF:
      queued = 0;  // falls through
    case VIDIOC_STREAMON:
      return 0;
  }
  return ENOTTY;
}

int ioctl(int fd, unsigned long request, void *argument) {
  if (_IOC_TYPE(request) != 'V' || !is_camera(fd)) return syscall(SYS_ioctl, fd, request, argument);
  if (camera.link == UNPLUGGED) queued = 0;
  int error = camera.link == UNPLUGGED ? ENODEV : answer(fd, request, argument);
  pwrite(fd, &camera, sizeof camera, 0);
  return error ? (errno = error, -1) : 0;
}

// A plain file is always ready, so these two wait as the device would.
int poll(struct pollfd *fds, nfds_t count, int ms) {
  struct timespec limit = {ms / 1000, ms % 1000 * 1000000};
  int ours = count == 1 && is_camera(fds->fd);
  if (ours && camera.link == UNPLUGGED) return fds->revents = POLLERR | POLLHUP, 1;
  if (ours && camera.link == STALLED) fds->revents = count = 0;
  return syscall(SYS_ppoll, fds, count, ms < 0 ? NULL : &limit, NULL, 0);
}

int select(int count, fd_set *reads, fd_set *writes, fd_set *errors, struct timeval *wait) {
  struct timespec limit = {wait ? wait->tv_sec : 0, wait ? wait->tv_usec * 1000 : 0};
  if (count && is_camera(count - 1) && camera.link == STALLED) FD_CLR(count - 1, reads);
  return syscall(SYS_pselect6, count, reads, writes, errors, wait ? &limit : NULL, NULL);
}
