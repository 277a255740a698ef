/* Sends and receives. Their fields are the communicator, the envelope and the bytes. */
#include "interpose.h"

INLINE void put_message(struct phrase *phrase, MPI_Comm comm, int peer, int tag, MPI_Count count, MPI_Datatype type) {
    put_handle(phrase, comm);
    put_envelope(phrase, peer, tag);
    put(phrase, bytes_of(count, type));
}

INLINE void put_matched_receive(struct phrase *phrase, const MPI_Message *message, MPI_Count count, MPI_Datatype type) {
    put_ticket(phrase, message ? *message : MPI_MESSAGE_NULL);
    put(phrase, bytes_of(count, type));
}

#define MESSAGE_PARAMETERS count_type count, MPI_Datatype type, int peer, int tag, MPI_Comm comm
#define MESSAGE_ARGUMENTS buffer, count, type, peer, tag, comm

#define STARTS_LATER(name, buffer_type) \
    INTERPOSE(SIZED(name), (buffer_type buffer, MESSAGE_PARAMETERS, MPI_Request * request), \
              (MESSAGE_ARGUMENTS, request), put_message(phrase, comm, peer, tag, count, type), \
              put_request(phrase, request))

#define SEND_MODE(blocking, nonblocking, persistent) \
    INTERPOSE_TWINS(SIZED(blocking), SIZED(nonblocking), (const void *buffer, MESSAGE_PARAMETERS), \
                    (MESSAGE_ARGUMENTS), put_message(phrase, comm, peer, tag, count, type)); \
    STARTS_LATER(persistent, const void *)

SEND_MODE(Send, Isend, Send_init);
SEND_MODE(Ssend, Issend, Ssend_init);
SEND_MODE(Bsend, Ibsend, Bsend_init);
SEND_MODE(Rsend, Irsend, Rsend_init);

STARTS_LATER(Irecv, void *);
STARTS_LATER(Recv_init, void *);

INTERPOSE(SIZED(Recv), (void *buffer, MESSAGE_PARAMETERS, MPI_Status *status), (MESSAGE_ARGUMENTS, status),
          (put_message(phrase, comm, peer, tag, count, type), status = readable(status)), put_match(phrase, status));

INTERPOSE(SIZED(Sendrecv),
          (const void *out, count_type out_count, MPI_Datatype out_type, int to, int out_tag, void *buffer,
           MESSAGE_PARAMETERS, MPI_Status *status),
          (out, out_count, out_type, to, out_tag, MESSAGE_ARGUMENTS, status),
          (put_message(phrase, comm, to, out_tag, out_count, out_type), put_envelope(phrase, peer, tag),
           put(phrase, bytes_of(count, type)), status = readable(status)),
          put_match(phrase, status));

INTERPOSE(SIZED(Sendrecv_replace),
          (void *buffer, count_type count, MPI_Datatype type, int to, int out_tag, int from, int tag, MPI_Comm comm,
           MPI_Status *status),
          (buffer, count, type, to, out_tag, from, tag, comm, status),
          (put_message(phrase, comm, to, out_tag, count, type), put_envelope(phrase, from, tag),
           put(phrase, bytes_of(count, type)), status = readable(status)),
          put_match(phrase, status));

INTERPOSE(SIZED(Mrecv), (void *buffer, count_type count, MPI_Datatype type, MPI_Message *message, MPI_Status *status),
          (buffer, count, type, message, status), put_matched_receive(phrase, message, count, type), NOTHING);

INTERPOSE(SIZED(Imrecv),
          (void *buffer, count_type count, MPI_Datatype type, MPI_Message *message, MPI_Request *request),
          (buffer, count, type, message, request), put_matched_receive(phrase, message, count, type),
          put_request(phrase, request));
