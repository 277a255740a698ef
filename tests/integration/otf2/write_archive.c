/* Writes a two-rank OTF2 archive with records that the tracers at hand never
 * write. Usage: write_archive FOLDER CREATOR whole|unended|sites. Rank 1 is
 * location 7, and rank 0 location 9. */
#include <otf2/otf2.h>
#include <string.h>

static const char *const NAMES[] = {"MPI_Init",       "MPI_Finalize",   "MPI_Issend",    "MPI_Irecv",
                                    "MPI_Waitall",    "MPI_Iallreduce", "MPI_Scatterv",  "MPI_Probe",
                                    "MPI_Win_fence",  "MPI_Put",        "MPI_Win_lock",  "MPI_Fetch_and_op",
                                    "MPI_Win_unlock", "MPI_Win_post",   "MPI_Win_start", "MPI_Win_complete",
                                    "MPI_Win_wait",   "node",           "host",          "main",
                                    "solve",          "app.c"};
enum {
    INIT,
    FINALIZE,
    ISSEND,
    IRECV,
    WAITALL,
    IALLREDUCE,
    SCATTERV,
    PROBE,
    FENCE,
    PUT,
    LOCK,
    FETCH,
    UNLOCK,
    POST,
    START,
    COMPLETE,
    WAIT,
    NODE,
    HOST,
    MAIN,
    SOLVE,
    SOURCE,
    NAME_COUNT
};
enum { WORLD, REVERSED };
static const uint64_t LOCATIONS[] = {9, 7};

/* Each call takes 5 ticks, and the next follows at once. */
#define EVENT(kind, ...) OTF2_EvtWriter_##kind(out, NULL, now, __VA_ARGS__)
#define CALL(region, ...) (EVENT(Enter, region), __VA_ARGS__, now += 5, EVENT(Leave, region))

static void write_events(OTF2_EvtWriter *out, uint32_t rank, int unended) {
    const uint32_t other = 1 - rank;
    uint64_t now = 0;
    CALL(INIT, (void)0);
    EVENT(BufferFlush, now + 30);
    now += 100;
    CALL(IRECV, EVENT(MpiIrecvRequest, 1));
    if (unended) {
        return;
    }
    CALL(ISSEND, EVENT(MpiIsend, rank, REVERSED, 3, 64, 2));
    CALL(IALLREDUCE, EVENT(NonBlockingCollectiveRequest, 3));
    CALL(WAITALL, EVENT(MpiIsendComplete, 2), EVENT(MpiIrecv, rank, REVERSED, 3, 64, 1),
         EVENT(NonBlockingCollectiveComplete, OTF2_COLLECTIVE_OP_ALLREDUCE, WORLD, OTF2_UNDEFINED_UINT32, 16, 16, 3));
    CALL(SCATTERV, EVENT(MpiCollectiveEnd, OTF2_COLLECTIVE_OP_SCATTERV, WORLD, 0, other * 30UL, 10 + 10 * rank));
    CALL(PROBE, (void)0);
    CALL(FENCE, EVENT(RmaCollectiveEnd, OTF2_COLLECTIVE_OP_BARRIER, 3, 0, OTF2_UNDEFINED_UINT32, 0, 0));
    CALL(PUT, EVENT(RmaPut, 0, other, 32, 1));
    CALL(FENCE, EVENT(RmaOpCompleteBlocking, 0, 1),
         EVENT(RmaCollectiveEnd, OTF2_COLLECTIVE_OP_BARRIER, 3, 0, OTF2_UNDEFINED_UINT32, 0, 0));
    CALL(LOCK, EVENT(RmaRequestLock, 0, other, 0, OTF2_LOCK_EXCLUSIVE),
         EVENT(RmaAcquireLock, 0, other, 0, OTF2_LOCK_EXCLUSIVE));
    CALL(FETCH, EVENT(RmaAtomic, 0, other, OTF2_RMA_ATOMIC_TYPE_FETCH_AND_ACCUMULATE, 8, 8, 2));
    CALL(UNLOCK, EVENT(RmaReleaseLock, 0, other, 0));
    CALL(POST, EVENT(RmaGroupSync, 0, 0, 2));
    CALL(START, EVENT(RmaGroupSync, 0, 0, 2));
    CALL(COMPLETE, EVENT(RmaGroupSync, 3, 0, 2));
    CALL(WAIT, EVENT(RmaGroupSync, 3, 0, 2));
    CALL(FINALIZE, (void)0);
}

/* The source code locations and the calling contexts, named by their lines in
 * app.c. */
enum { LINE_7, LINE_42, LINE_43 };
enum { IN_MAIN, IN_SOLVE, IN_FENCE };
#define FENCES EVENT(RmaCollectiveEnd, OTF2_COLLECTIVE_OP_BARRIER, 3, 0, OTF2_UNDEFINED_UINT32, 0, 0)

/* Four fences: within two regions, with an attribute, with a calling context,
 * and within one region. */
static void write_sites(OTF2_EvtWriter *out) {
    uint64_t now = 0;
    EVENT(Enter, MAIN);
    CALL(INIT, (void)0);
    EVENT(Enter, SOLVE);
    now += 100;
    CALL(FENCE, FENCES);
    OTF2_AttributeList *attributes = OTF2_AttributeList_New();
    OTF2_AttributeList_AddUint32(attributes, 0, LINE_7);
    OTF2_AttributeList_AddSourceCodeLocationRef(attributes, 1, LINE_42);
    OTF2_EvtWriter_Enter(out, attributes, now, FENCE);
    OTF2_AttributeList_Delete(attributes);
    FENCES;
    EVENT(Leave, FENCE);
    EVENT(Leave, SOLVE);
    EVENT(CallingContextEnter, IN_FENCE, 3);
    FENCES;
    EVENT(CallingContextLeave, IN_FENCE);
    CALL(FENCE, FENCES);
    now += 100;
    CALL(FINALIZE, (void)0);
}

#define DEFINE(kind, ...) OTF2_GlobalDefWriter_Write##kind(out, __VA_ARGS__)

static void write_definitions(OTF2_GlobalDefWriter *out) {
    static const uint64_t orders[2][2] = {{0, 1}, {1, 0}};
    DEFINE(ClockProperties, 1000, 0, 1000, OTF2_UNDEFINED_TIMESTAMP);
    for (uint32_t name = 0; name < NAME_COUNT; name++) {
        DEFINE(String, name, NAMES[name]);
    }
    for (uint32_t name = 0; name < SOURCE; name++) {
        const OTF2_Paradigm paradigm = name < MAIN ? OTF2_PARADIGM_MPI : OTF2_PARADIGM_COMPILER;
        DEFINE(Region, name, name, name, name, OTF2_REGION_ROLE_FUNCTION, paradigm, 0, SOURCE, name < MAIN ? 0 : 5, 0);
    }
    DEFINE(Attribute, 0, HOST, HOST, OTF2_TYPE_UINT32);
    DEFINE(Attribute, 1, SOURCE, SOURCE, OTF2_TYPE_SOURCE_CODE_LOCATION);
    DEFINE(SourceCodeLocation, LINE_7, SOURCE, 7);
    DEFINE(SourceCodeLocation, LINE_42, SOURCE, 42);
    DEFINE(SourceCodeLocation, LINE_43, SOURCE, 43);
    DEFINE(CallingContext, IN_MAIN, MAIN, LINE_7, OTF2_UNDEFINED_CALLING_CONTEXT);
    DEFINE(CallingContext, IN_SOLVE, SOLVE, LINE_43, IN_MAIN);
    DEFINE(CallingContext, IN_FENCE, FENCE, OTF2_UNDEFINED_SOURCE_CODE_LOCATION, IN_SOLVE);
    DEFINE(SystemTreeNode, 0, HOST, NODE, OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    for (uint32_t rank = 0; rank < 2; rank++) {
        DEFINE(LocationGroup, rank, HOST, OTF2_LOCATION_GROUP_TYPE_PROCESS, 0, OTF2_UNDEFINED_LOCATION_GROUP);
        DEFINE(Location, LOCATIONS[rank], HOST, OTF2_LOCATION_TYPE_CPU_THREAD, 0, rank);
    }
    DEFINE(Group, 0, HOST, OTF2_GROUP_TYPE_COMM_LOCATIONS, OTF2_PARADIGM_MPI, 0, 2, LOCATIONS);
    for (uint32_t comm = WORLD; comm <= REVERSED; comm++) {
        DEFINE(Group, comm + 1, HOST, OTF2_GROUP_TYPE_COMM_GROUP, OTF2_PARADIGM_MPI, 0, 2, orders[comm]);
        DEFINE(Comm, comm, HOST, comm + 1, OTF2_UNDEFINED_COMM, 0);
    }
    DEFINE(RmaWin, 0, HOST, WORLD, 0);
}

static OTF2_FlushType always_flush(void *data, OTF2_FileType type, OTF2_LocationRef location, void *caller, bool last) {
    (void)data, (void)type, (void)location, (void)caller, (void)last;
    return OTF2_FLUSH;
}

int main(int count, char **arguments) {
    static const OTF2_FlushCallbacks flush = {always_flush, NULL};
    if (count != 4) {
        return 2;
    }
    OTF2_Archive *archive = OTF2_Archive_Open(arguments[1], "traces", OTF2_FILEMODE_WRITE, 1 << 20, 1 << 20,
                                              OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_Archive_SetFlushCallbacks(archive, &flush, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    OTF2_Archive_SetCreator(archive, arguments[2]);
    OTF2_Archive_OpenEvtFiles(archive);
    OTF2_Archive_OpenDefFiles(archive);
    for (uint32_t rank = 0; rank < 2; rank++) {
        OTF2_EvtWriter *events = OTF2_Archive_GetEvtWriter(archive, LOCATIONS[rank]);
        if (strcmp(arguments[3], "sites") == 0) {
            write_sites(events);
        } else {
            write_events(events, rank, strcmp(arguments[3], "unended") == 0);
        }
        OTF2_Archive_CloseEvtWriter(archive, events);
        OTF2_Archive_CloseDefWriter(archive, OTF2_Archive_GetDefWriter(archive, LOCATIONS[rank]));
    }
    OTF2_Archive_CloseEvtFiles(archive);
    OTF2_Archive_CloseDefFiles(archive);
    write_definitions(OTF2_Archive_GetGlobalDefWriter(archive));
    return OTF2_Archive_Close(archive) != OTF2_SUCCESS;
}
