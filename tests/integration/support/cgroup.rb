require 'securerandom'

# A real control group for memory, pids and, if asked, CPU time, in cgroup v1 or v2, beneath the test's own.
class Cgroup
  Unavailable = Class.new(StandardError)
  MIB = 1 << 20
  CONTROLLERS = %w[memory pids].freeze
  FILES = { limit: %w[memory.limit_in_bytes memory.max], usage: %w[memory.usage_in_bytes memory.current],
            peak: %w[memory.max_usage_in_bytes memory.peak], events: %w[memory.oom_control memory.events],
            swap: %w[memory.swappiness memory.swap.max] }.freeze

  # Include this in a test case. The groups are emptied and removed when the test ends.
  module Testing
    # `memory` is in bytes, and `cpus` a quota such as 0.5. Skips the test where no group can be made.
    def cgroup(memory: nil, pids: nil, cpus: nil, parent: nil)
      Cgroup.new(parent:, controllers: [*CONTROLLERS, *('cpu' if cpus)]).tap do |group|
        (@cgroups ||= []) << group
        group.limit = memory if memory
        group.pids_limit = pids if pids
        group.cpus = cpus if cpus
      end
    rescue Unavailable => e
      skip "needs a control group: #{e.message}"
    end

    def teardown
      super
    ensure
      @cgroups&.reverse_each(&:remove)
    end
  end

  # The folder of this process's own group.
  def self.own_folder(controller)
    groups = File.readlines('/proc/self/cgroup', chomp: true).map { _1.split(':', 3) }
    v1 = groups.find { _1[1].split(',').include?(controller) }
    path = (v1 || groups.find { _1[1].empty? } or raise Unavailable, "there is no #{controller} controller").last
    mount = File.readlines('/proc/self/mountinfo').map(&:split).find do |*, type, _, options|
      v1 ? type == 'cgroup' && options.split(',').include?(controller) : type == 'cgroup2'
    end
    raise Unavailable, "the #{controller} controller is not mounted" unless mount

    File.join(mount[4], path.delete_prefix(mount[3]))
  end

  # By controller. In v2 they are the same.
  attr_reader :folders

  def initialize(parent: nil, controllers: CONTROLLERS)
    name = "memprof-test-#{Process.pid}-#{SecureRandom.hex(4)}"
    @folders = controllers.to_h { [_1, File.join(parent ? parent.folders[_1] : Cgroup.own_folder(_1), name)] }
    File.write("#{parent.folders['memory']}/cgroup.subtree_control", '+memory +pids') if parent&.v2?
    folders.values.uniq.each { Dir.mkdir(_1) }
    raise Errno::ENOENT, 'the controllers are not delegated' unless File.exist?(file(:limit)) && File.exist?(pids_file('max'))

    File.write(file(:swap), '0') if File.exist?(file(:swap))
  rescue SystemCallError => e
    remove
    raise Unavailable, e.message
  end

  def v2? = File.exist?("#{folders['memory']}/cgroup.controllers")

  # Put before a command, this runs it in the group, with the same pid. It must come before a change of user.
  def prefix(oom_score_adj: nil)
    steps = folders.values.uniq.map { "echo $$ >'#{_1}/cgroup.procs'" }
    steps << "echo #{oom_score_adj} >/proc/self/oom_score_adj" if oom_score_adj
    ['sh', '-c', [*steps, 'exec "$@"'].join(' && '), 'sh']
  end

  def limit=(bytes)
    File.write(file(:limit), bytes || (v2? ? 'max' : -1))
  end

  def pids_limit=(count)
    File.write(pids_file('max'), count || 'max')
  end

  def cpus=(share)
    File.write(File.join(folders['cpu'], v2? ? 'cpu.max' : 'cpu.cfs_quota_us'), (share * 100_000).round)
  rescue SystemCallError => e
    raise Unavailable, e.message
  end

  # As on Kubernetes: one OOM kill ends every process in the group. Only v2 has this.
  def die_as_one = File.write("#{folders['memory']}/memory.oom.group", 1)

  # Sets the limit so that what is in the group now takes this share of it.
  def fill_to(percent) = self.limit = held * 100 / percent

  # Sets the limit so that this many bytes are free, once cached files are dropped.
  def leave(bytes) = self.limit = held + bytes

  def usage = Integer(File.read(file(:usage)))
  def peak = Integer(File.read(file(:peak)))
  def tasks = Integer(File.read(pids_file('current')))
  def oom_kills = Integer(File.read(file(:events))[/^oom_kill (\d+)/, 1])
  def refused_forks = Integer(File.read(pids_file('events'))[/^max (\d+)/, 1])
  def pids = File.readlines("#{folders['memory']}/cgroup.procs").map(&:to_i)

  # The usage without cached files.
  def held
    stat = File.read("#{folders['memory']}/memory.stat")
    usage - stat.scan(/^#{'total_' unless v2?}(?:in)?active_file (\d+)/).flatten.sum(&:to_i)
  end

  # Kills what is still in it, all of which the test started.
  def remove
    @folders&.values&.uniq&.each do |folder|
      1000.times do
        break Dir.rmdir(folder)
      rescue Errno::ENOENT
        break
      rescue Errno::EBUSY
        File.readlines("#{folder}/cgroup.procs").map(&:to_i).select(&:positive?).each { kill(_1) }
        sleep 0.01
      end
    end
  end

  private

  def file(name) = File.join(folders['memory'], FILES.fetch(name)[v2? ? 1 : 0])
  def pids_file(name) = File.join(folders['pids'], "pids.#{name}")

  def kill(pid)
    Process.kill(:KILL, pid)
  rescue Errno::ESRCH
    nil
  end
end
