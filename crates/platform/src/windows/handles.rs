//! Other processes, and the job objects that hold them.

#![expect(unsafe_code, reason = "the standard library knows only its own children")]

use std::mem::offset_of;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::{io, ptr};

use widestring::U16CString;
use windows_sys::Wdk::System::Threading::{NtQueryInformationProcess, ProcessBasicInformation};
use windows_sys::Win32::Foundation::{FILETIME, HANDLE, WAIT_TIMEOUT};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_BASIC_PROCESS_ID_LIST,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectBasicProcessIdList, JobObjectExtendedLimitInformation,
    OpenJobObjectW, QueryInformationJobObject, SetInformationJobObject,
};
use windows_sys::Win32::System::ProcessStatus::K32EnumProcesses;
use windows_sys::Win32::System::SystemServices::JOB_OBJECT_QUERY;
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetProcessTimes, INFINITE, OpenProcess, PROCESS_BASIC_INFORMATION,
    PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE, PROCESS_TERMINATE, TerminateProcess, WaitForSingleObject,
};

const MOST_PROCESSES: usize = 1 << 15;

/// While it is held, its id goes to no other process.
pub(super) struct Process {
    pub(super) id: u32,
    /// In ticks of 100 ns.
    pub(super) started: u64,
    handle: OwnedHandle,
}

impl Process {
    /// `None` for a process that has exited, or is not this user's to look at.
    pub(super) fn open(id: u32) -> Option<Self> {
        // SAFETY: the call takes no pointer, and a handle that it returns is the caller's.
        let handle =
            unsafe { owned(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_SYNCHRONIZE, 0, id)) }.ok()?;
        let [mut started, mut exited, mut kernel, mut user] = [FILETIME::default(); 4];
        // SAFETY: the handle is open, and the pointers are to locals.
        let is_running = unsafe {
            let handle = handle.as_raw_handle();
            GetProcessTimes(handle, &raw mut started, &raw mut exited, &raw mut kernel, &raw mut user) != 0
                && WaitForSingleObject(handle, 0) == WAIT_TIMEOUT
        };
        let started = u64::from(started.dwHighDateTime) << 32 | u64::from(started.dwLowDateTime);
        is_running.then_some(Self { id, started, handle })
    }

    pub(super) fn ids() -> Vec<u32> {
        let (mut ids, mut bytes) = (vec![0; MOST_PROCESSES], 0);
        // SAFETY: the buffer is as long as the call is told.
        unsafe { K32EnumProcesses(ids.as_mut_ptr(), size::<[u32; MOST_PROCESSES]>(), &raw mut bytes) };
        ids.truncate(bytes as usize / size_of::<u32>());
        ids
    }

    /// Windows keeps a dead parent's id, which a younger process may have by now.
    pub(super) fn parent(&self) -> Option<Self> {
        let mut facts = PROCESS_BASIC_INFORMATION::default();
        let (handle, size) = (self.handle.as_raw_handle(), size::<PROCESS_BASIC_INFORMATION>());
        // SAFETY: the handle is open, and the structure is the one that goes with this class.
        unsafe {
            NtQueryInformationProcess(handle, ProcessBasicInformation, (&raw mut facts).cast(), size, ptr::null_mut())
        };
        Self::open(facts.InheritedFromUniqueProcessId.try_into().ok()?).filter(|parent| parent.started <= self.started)
    }

    pub(super) fn wait(&self) {
        // SAFETY: the handle is open.
        unsafe { WaitForSingleObject(self.handle.as_raw_handle(), INFINITE) };
    }

    pub(super) fn end(&self) {
        // SAFETY: neither call takes a pointer, and a handle that the first returns is the caller's.
        unsafe {
            _ = owned(OpenProcess(PROCESS_TERMINATE, 0, self.id))
                .map(|doomed| TerminateProcess(doomed.as_raw_handle(), 1))
        };
    }
}

/// A keeper's job object, which bears its id. No member can leave it, and all are killed when its last handle closes.
pub(super) struct Job(OwnedHandle);

impl Job {
    /// Puts this process in a new one, and so all that it starts. Job objects nest, so it may be in another already.
    pub(super) fn enter() -> io::Result<Self> {
        let name = job_name(std::process::id());
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        let size = size::<JOBOBJECT_EXTENDED_LIMIT_INFORMATION>();
        // SAFETY: the pointers are to locals, and the structure is the one that goes with its class.
        unsafe {
            let job = owned(CreateJobObjectW(ptr::null(), name.as_ptr()))?;
            let handle = job.as_raw_handle();
            let is_in =
                SetInformationJobObject(handle, JobObjectExtendedLimitInformation, (&raw const limits).cast(), size)
                    != 0
                    && AssignProcessToJobObject(handle, GetCurrentProcess()) != 0;
            if is_in { Ok(Self(job)) } else { Err(io::Error::last_os_error()) }
        }
    }

    /// `None` for a process that is no keeper. Hold it briefly: it keeps the members alive.
    pub(super) fn of(keeper: u32) -> Option<Self> {
        let name = job_name(keeper);
        // SAFETY: the name outlives the call, and a handle that it returns is the caller's.
        unsafe { owned(OpenJobObjectW(JOB_OBJECT_QUERY, 0, name.as_ptr())) }.ok().map(Self)
    }

    /// Those of the job objects inside it too.
    pub(super) fn members(&self) -> Vec<u32> {
        // A list that is too short is filled as far as it goes.
        let mut list = vec![0usize; MOST_PROCESSES];
        let (handle, size) = (self.0.as_raw_handle(), size::<[usize; MOST_PROCESSES]>());
        // SAFETY: the handle is open, and the buffer is as long as the call is told.
        unsafe {
            QueryInformationJobObject(
                handle,
                JobObjectBasicProcessIdList,
                list.as_mut_ptr().cast(),
                size,
                ptr::null_mut(),
            )
        };
        let ids =
            list.into_iter().skip(offset_of!(JOBOBJECT_BASIC_PROCESS_ID_LIST, ProcessIdList) / size_of::<usize>());
        ids.map_while(|id| id.try_into().ok().filter(|id| *id != 0)).collect()
    }
}

fn job_name(keeper: u32) -> U16CString {
    U16CString::from_str_truncate(format!("crew-keeper-{keeper}"))
}

/// # Safety
/// `handle` must be null, or open and nobody else's.
unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    // SAFETY: as the caller promises.
    if handle.is_null() { Err(io::Error::last_os_error()) } else { Ok(unsafe { OwnedHandle::from_raw_handle(handle) }) }
}

fn size<T>() -> u32 {
    size_of::<T>().try_into().unwrap_or(0)
}
