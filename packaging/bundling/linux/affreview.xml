<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-affreview-workspace">
    <comment>affreview workspace</comment>
    <icon name="affreview"/>
    <glob pattern="*.affreview"/>
  </mime-type>
  <mime-type type="application/x-affreview-pack">
    <comment>affreview review pack</comment>
    <icon name="affreview"/>
    <glob pattern="*.affpack"/>
  </mime-type>
</mime-info>
