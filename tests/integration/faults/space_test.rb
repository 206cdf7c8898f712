require_relative '../support/confined_test_case'

# memprof's tables or the disk fill up.
class SpaceTest < ConfinedTestCase
  CAP = 1 << 20
  SITES = 4000

  def mapped_bytes(pid)
    File.readlines("/proc/#{pid}/maps").sum { |line| line[/\S+/].split('-').map(&:hex).reverse.inject(:-) }
  end

  # Every row must be right as far as it goes, and what is in none must be in `dropped`.
  def assert_totals_exact(report, each)
    unattributed, rows = report['sites'].partition { _1['class'] == '(unattributed)' }
    widgets = rows.select { _1['class'] == 'Widget' }
    dropped = report['recording']['dropped']
    assert_equal [each], widgets.map { _1['allocated'] }.uniq
    assert_equal([dropped], unattributed.map { _1['allocated'] })
    assert_operator dropped, :>=, (SITES - widgets.size) * each
    assert_equal(report['objects']['allocated'], report['sites'].sum { _1['allocated'] })
    assert_equal report['objects']['vm_allocated'], report['objects']['allocated']
    widgets
  end

  as_each_user(:too_many_sites_and_stacks) do
    assert_unharmed('crowded.rb', SITES) do |target|
      before = mapped_bytes(target.pid)
      memprof!('attach', target.pid, '--max-memory', '1M', '--stacks', 'all')
      assert_operator mapped_bytes(target.pid) - before, :<, 7 * CAP
      target.ask(5)
      live = report(target.pid)
      widgets = assert_totals_exact(live, 5)
      assert_empty widgets.map { _1['retained'] }.uniq - [*1..5]
      assert_includes (SITES * 2)..(SITES * 8), live['objects']['retained']
      assert_match(/retained counts are a lower bound/, live['warnings'].join) if widgets.any? { _1['retained'] < 5 }
      assert_operator live['recording']['agent_bytes'], :<=, CAP
      stacks = report(target.pid, '--by', 'stack')['stacks']
      assert_equal(live['objects']['allocated'] - live['recording']['dropped'], stacks.sum { _1['allocated'] })

      memprof!('detach', target.pid)
      assert_totals_exact(report(target.pid), 5)
      text = memprof!('report', target.pid)
      assert_match(/tables were full.*--max-memory/m, text.out + text.err)
    end
  end

  as_each_user(:too_many_live_objects) do
    assert_unharmed('crowded.rb', 40) do |target|
      memprof!('attach', target.pid, '--max-memory', '1M')
      target.ask(6000)
      live = report(target.pid)
      assert_equal [6000] * 40, live['sites'].select { _1['class'] == 'Widget' }.map { _1['allocated'] }
      assert_includes 110_000...240_000, live['objects']['retained']
      assert_operator live['recording']['agent_bytes'], :<=, CAP
      text = memprof!('report', target.pid)
      assert_match(/retained\s+counts\s+are\s+a\s+lower\s+bound/, text.out + text.err)
      memprof!('detach', target.pid)
    end
  end

  # A process of its own keeps the mount, which is reached through that process's root.
  def small_disk
    need_namespaces
    place = File.join(folder, 'mount-point')
    Dir.mkdir(place)
    holder = start([*OWN_USERS_AND_MOUNTS, 'sh', '-c', 'mount -t tmpfs -o size=256k disk "$0" && echo ready && exec cat',
                    place])
    File.join(folder, 'disk').tap { File.symlink("/proc/#{holder.pid}/root#{place}", _1) }
  end

  # A keeper frees space when it replaces a file. So no checkpoint may be under way, and its other files get a second name.
  def fill(disk, target)
    File.open("/proc/#{target.pid}/mem") do |lock|
      lock.flock(File::LOCK_EX)
      system(*user.prefix, 'sh', '-c', 'cp /dev/zero filler; cp -al state .pinned; cat /dev/zero >>filler', chdir: disk, err: File::NULL)
    end
  end

  def contents(place) = Dir.glob("#{place}/*").grep_v(/\.log\z/).to_h { [_1, File.binread(_1)] }

  def record_once(target, *attach, **options)
    memprof!('attach', target.pid, *attach, **options)
    target.ask('work 5000')
    memprof!('detach', target.pid, **options)
  end

  as_each_user(:a_full_state_folder_keeps_its_profiles_and_the_recording_goes_elsewhere) do
    disk = small_disk
    options = { env: { 'MEMPROF_HOME' => "#{disk}/state" } }
    target = start_ruby(SCRIPT)
    image = read_only_image(target.pid)
    record_once(target, **options)
    wait_until('the keeper has ended') { keepers.empty? }
    earlier = contents("#{disk}/state")

    memprof!('attach', target.pid, **options)
    fill(disk, target)
    target.ask('work 5000')
    failed = memprof('detach', target.pid, **options)
    assert_equal 1, failed.status.exitstatus
    assert_match(/No space left on device.*-o FILE/m, failed.err)
    assert_equal image, read_only_image(target.pid)

    memprof!('detach', target.pid, '-o', 'rescued.memprof', **options)
    assert_equal 5000, site(report('rescued.memprof'), SCRIPT, :widget, 'Widget')['allocated']
    assert_equal earlier, contents("#{disk}/state").slice(*earlier.keys)
    File.delete("#{disk}/filler")
    wait_until('the keeper has ended') { keepers.empty? }
    assert_empty Dir.glob("#{disk}/state/*.tmp-*")
    assert_exits_well target
  end

  as_each_user(:a_full_output_disk_keeps_the_last_checkpoint_and_diverts_the_profile) do
    disk = small_disk
    target = start_ruby(SCRIPT)
    memprof!('attach', target.pid, '-o', "#{disk}/out.memprof")
    fill(disk, target)
    checkpoint = File.binread("#{disk}/out.memprof")
    target.ask('work 5000')
    assert_match(/No space left on device; the profile is in the state folder/, memprof!('detach', target.pid).err)
    assert_counts report(target.pid)
    assert_equal checkpoint, File.binread("#{disk}/out.memprof")
    report("#{disk}/out.memprof")
    assert_exits_well target
  end

  as_each_user(:attach_on_a_full_disk_loses_no_earlier_profile) do
    disk = small_disk
    target = start_ruby(SCRIPT)
    record_once(target, '-o', "#{disk}/out.memprof")
    wait_until('the keeper has ended') { keepers.empty? }
    fill(disk, target)
    earlier = contents(disk)
    image = read_only_image(target.pid)
    result = assert_keeps_state(target.pid) { memprof('attach', target.pid, '-o', "#{disk}/out.memprof") }
    assert_match(/No space left on device/, result.err)
    assert_equal [earlier, image], [contents(disk), read_only_image(target.pid)]
    assert_counts report(target.pid)
    assert_exits_well target
  end
end
