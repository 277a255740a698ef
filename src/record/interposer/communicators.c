/* Making and freeing communicators.
 *
 * The fields are the parent, then the new handle, its group and its remote group. That is enough to
 * name it alike on every rank afterwards, so the recorder sends no message of its own.
 */
#include "interpose.h"

enum { BATCH = 256 };

void put_group(struct phrase *phrase, MPI_Group group) {
    int size = 0;
    if (group && group != MPI_GROUP_NULL) {
        LIBRARY(Group_size)(group, &size);
    }
    put(phrase, (uint64_t)size);
    MPI_Group world = MPI_GROUP_NULL;
    LIBRARY(Comm_group)(MPI_COMM_WORLD, &world);
    for (int first = 0; first < size; first += BATCH) {
        int members[BATCH];
        int in_world[BATCH];
        int count = size - first < BATCH ? size - first : BATCH;
        for (int at = 0; at < count; at++) {
            members[at] = first + at;
        }
        LIBRARY(Group_translate_ranks)(group, count, members, world, in_world);
        for (int at = 0; at < count; at++) {
            put(phrase, in_world[at] == MPI_UNDEFINED ? UINT64_MAX : (uint64_t)in_world[at]);
        }
    }
    LIBRARY(Group_free)(&world);
}

/* The groups are those of `like`, since the result of MPI_Comm_idup cannot be asked yet. */
static void put_communicator(struct phrase *phrase, MPI_Comm made, MPI_Comm like) {
    if (made == MPI_COMM_NULL) {
        return;
    }
    put_handle(phrase, made);
    MPI_Group group = MPI_GROUP_NULL;
    LIBRARY(Comm_group)(like, &group);
    put_group(phrase, group);
    LIBRARY(Group_free)(&group);
    int is_inter = 0;
    LIBRARY(Comm_test_inter)(like, &is_inter);
    if (is_inter) {
        LIBRARY(Comm_remote_group)(like, &group);
        put_group(phrase, group);
        LIBRARY(Group_free)(&group);
    } else {
        put(phrase, 0);
    }
}

#define MAKES_AFTER(before, name, parameters, arguments) \
    INTERPOSE(name, (LIST parameters, MPI_Comm * made), (LIST arguments, made), (before, put_handle(phrase, comm)), \
              put_communicator(phrase, *made, *made))

#define MAKES(name, parameters, arguments) MAKES_AFTER(NOTHING, name, parameters, arguments)
#define COPIES(name, parameters, arguments) MAKES_AFTER(may_call_back(), name, parameters, arguments)

#define COPIES_LATER(name, parameters, arguments) \
    INTERPOSE(name, (LIST parameters, MPI_Comm * made, MPI_Request * request), (LIST arguments, made, request), \
              (may_call_back(), put_handle(phrase, comm)), \
              (put_request(phrase, request), put_communicator(phrase, *made, comm)))

COPIES(Comm_dup, (MPI_Comm comm), (comm));
COPIES(Comm_dup_with_info, (MPI_Comm comm, MPI_Info info), (comm, info));
MAKES(Comm_create, (MPI_Comm comm, MPI_Group group), (comm, group));
MAKES(Comm_split, (MPI_Comm comm, int colour, int key), (comm, colour, key));
MAKES(Comm_split_type, (MPI_Comm comm, int kind, int key, MPI_Info info), (comm, kind, key, info));
MAKES(Cart_create, (MPI_Comm comm, int count, const int sizes[], const int periods[], int reorder),
      (comm, count, sizes, periods, reorder));
MAKES(Cart_sub, (MPI_Comm comm, const int kept[]), (comm, kept));
MAKES(Graph_create, (MPI_Comm comm, int count, const int index[], const int edges[], int reorder),
      (comm, count, index, edges, reorder));
MAKES(Dist_graph_create,
      (MPI_Comm comm, int count, const int sources[], const int degrees[], const int targets[], const int weights[],
       MPI_Info info, int reorder),
      (comm, count, sources, degrees, targets, weights, info, reorder));
MAKES(Dist_graph_create_adjacent,
      (MPI_Comm comm, int in_count, const int sources[], const int in_weights[], int out_count, const int targets[],
       const int out_weights[], MPI_Info info, int reorder),
      (comm, in_count, sources, in_weights, out_count, targets, out_weights, info, reorder));
MAKES(Intercomm_create, (MPI_Comm comm, int leader, MPI_Comm bridge, int remote_leader, int tag),
      (comm, leader, bridge, remote_leader, tag));
MAKES(Intercomm_merge, (MPI_Comm comm, int high), (comm, high));

/* Only the group takes part, so it is put first as well: the call may never return. */
INTERPOSE(Comm_create_group, (MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made), (comm, group, tag, made),
          (put_handle(phrase, comm), put_group(phrase, group)), put_communicator(phrase, *made, *made));

COPIES_LATER(Comm_idup, (MPI_Comm comm), (comm));
#ifdef HAS_MPI_4_0
COPIES_LATER(Comm_idup_with_info, (MPI_Comm comm, MPI_Info info), (comm, info));
#endif

INTERPOSE(Comm_disconnect, (MPI_Comm * comm), (comm),
          (may_call_back(), put_handle(phrase, comm ? *comm : MPI_COMM_NULL)), NOTHING);

/* It waits for nobody, so its record can come last: the callbacks of its attributes may still use it. */
EXPORTED int MPI_Comm_free(MPI_Comm *comm) {
    static struct call call = NAMED("MPI_Comm_free");
    MPI_Comm freed = comm ? *comm : MPI_COMM_NULL;
    int code = LIBRARY(Comm_free)(comm);
    bool succeeded = code == MPI_SUCCESS;
    if (enter(&call, CALLER)) {
        about_to_block(INTERN(recorder.opening, put_handle(phrase, freed)));
        leave(RESULTS(0, NOTHING));
    }
    return code;
}
ALSO_AS_PMPI(Comm_free);
